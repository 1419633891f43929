#include "train/solver.h"

#include <string.h>

#include "base/error.h"
#include "net/gradients.h"

enum { STRETCH = 2048, STRETCHES_PER_TASK = 16, MOST_SLOTS = 2 };

static void update_with_momentum(const dn_solver *solver, float rate, int count,
                                 float *restrict values, const float *delta, float *const *slots)
{
    float *restrict velocity = slots[0];
    const float momentum = solver->momentum, step = rate / (float)solver->batch;
    for (int i = 0; i < count; i++) {
        velocity[i] = momentum * velocity[i] + delta[i];
        values[i] += step * velocity[i];
    }
}

static void update_with_adam(const dn_solver *solver, float rate, int count, float *restrict values,
                             const float *delta, float *const *slots)
{
    float *restrict mean = slots[0], *restrict square = slots[1];
    const float b1 = solver->beta1, b2 = solver->beta2, epsilon = solver->epsilon;
    const float step = rate / (1 - powf(b1, (float)solver->iteration)),
                unbias = 1 / (1 - powf(b2, (float)solver->iteration));
    for (int i = 0; i < count; i++) {
        mean[i] = b1 * mean[i] + (1 - b1) * delta[i];
        square[i] = b2 * square[i] + (1 - b2) * delta[i] * delta[i];
        values[i] += step * mean[i] / (sqrtf(square[i] * unbias) + epsilon);
    }
}

static const dn_update_rule SGD = {"sgd", 1, update_with_momentum},
                            ADAM = {"adam", 2, update_with_adam};

static void read_layer_keys(const dn_network *net, const dn_recipe *recipe,
                            dn_layer_training *layers)
{
    bool only_statistics = false;
    for (int i = net->info.layer_count - 1; i >= 0; i--) {
        const dn_section *keys = net->layers[i].section;
        const int stop = dn_key_int(keys, "stopbackward", 0, 0, INT32_MAX);
        const double after_burn_in =
            (double)dn_key_int(keys, "burnin_update", 0, 0, INT32_MAX) * recipe->schedule.burn_in -
            1;
        only_statistics |= dn_key_flag(keys, "train_only_bn");
        layers[i] = (dn_layer_training){
            dn_key_float(keys, "learning_rate", 1),
            dn_key_float(keys, "clip", dn_key_float(&net->cfg.sections[0], "clip", 0)),
            only_statistics
                ? INT32_MAX
                : (int)fmin(fmax(dn_key_int(keys, "dont_update", 0, 0, INT32_MAX), after_burn_in),
                            INT32_MAX),
            stop == 1 ? INT32_MAX : stop - 1};
    }
}

dn_status dn_solver_create(dn_network *net, const dn_recipe *recipe, dn_solver *solver,
                           dn_error *err)
{
    const dn_section *keys = &net->cfg.sections[0];
    *solver = (dn_solver){
        .rule = dn_key_flag(keys, "adam") ? &ADAM : &SGD,
        .momentum = dn_key_float(keys, "momentum", 0.9f),
        .decay = dn_key_float(keys, "decay", 1e-4f),
        .beta1 = dn_key_float(keys, "B1", 0.9f),
        .beta2 = dn_key_float(keys, "B2", 0.999f),
        .epsilon =
            dn_key_float(keys, "eps", net->info.dialect == DN_DIALECT_ALEXEYAB ? 1e-6f : 1e-7f),
        .average_decay = dn_key_float(keys, "ema_alpha", 0),
        .batch = recipe->batch,
        .layers =
            dn_pool_alloc(&net->cfg.pool, (size_t)net->info.layer_count, sizeof *solver->layers)};
    const int arrays = solver->rule->slots + (solver->average_decay != 0);
    solver->state = dn_buffer_create(sizeof(float) * arrays * (size_t)net->graph.parameter_floats);
    if (!solver->layers || !solver->state)
        return dn_fail_memory(err, "the solver");
    memset(dn_buffer_data(solver->state), 0, dn_buffer_size(solver->state));
    read_layer_keys(net, recipe, solver->layers);
    DN_TRY(dn_cfg_status(&net->cfg, err));
    return dn_allocate_gradients(net, &solver->gradients, err);
}

void dn_solver_free(dn_solver *solver)
{
    dn_buffer_release(solver->gradients);
    dn_buffer_release(solver->state);
}

int dn_frozen_layers(const dn_solver *solver, const dn_network *net, int iteration)
{
    int frozen = net->info.layer_count;
    while (frozen && solver->layers[frozen - 1].stops_until < iteration)
        frozen--;
    return frozen;
}

typedef struct {
    const dn_solver *solver;
    const dn_network *net;
    const dn_parameter *parameter;
    bool moves;
    float rate;
    int averaging_from, averaging_until;
    _Atomic bool finite;
} update;

/* The average starts halfway through the run, and replaces the parameters 1000 iterations before
 * its end. */
static void follow_with_average(const update *u, int count, float *values, float *average)
{
    const int n = u->solver->iteration;
    const float keep = n == u->averaging_from ? 0 : u->solver->average_decay;
    for (int i = 0; i < count && n >= u->averaging_from && n <= u->averaging_until; i++)
        average[i] = keep * average[i] + (1 - keep) * values[i];
    if (n == u->averaging_until && n >= u->averaging_from)
        memcpy(values, average, sizeof *values * count);
}

static void update_stretch(update *u, int64_t start, int count)
{
    const dn_solver *solver = u->solver;
    const dn_parameter *p = u->parameter;
    float *values = p->data + start, *delta = p->gradient + start, *slots[MOST_SLOTS + 1];
    const ptrdiff_t offset = delta - (float *)dn_buffer_data(solver->gradients);
    for (int s = 0; s < solver->rule->slots + (solver->average_decay != 0); s++)
        slots[s] =
            (float *)dn_buffer_data(solver->state) + s * u->net->graph.parameter_floats + offset;

    if (u->moves) {
        const bool is_filter =
            p->role == DN_ROLE_WEIGHTS && !dn_is_layer(&u->net->layers[p->layer], "shortcut");
        const float decay =
            is_filter || solver->rule == &ADAM ? solver->decay * (float)solver->batch : 0;
        const float clip = is_filter ? solver->layers[p->layer].clip : 0;
        for (int i = 0; i < count; i++)
            delta[i] -= decay * values[i];
        solver->rule->update(solver, u->rate, count, values, delta, slots);
        for (int i = 0; clip && i < count; i++)
            values[i] = values[i] > clip ? clip : values[i] < -clip ? -clip : values[i];
        if (solver->average_decay)
            follow_with_average(u, count, values, slots[solver->rule->slots]);
    }
    memset(delta, 0, sizeof *delta * count);
    int finite = 1;
    for (int i = 0; i < count; i++)
        finite &= fabsf(values[i]) < INFINITY;
    if (!finite)
        u->finite = false;
}

static void update_task(void *job, int task, int member)
{
    (void)member;
    update *u = job;
    const int64_t first = (int64_t)task * STRETCH * STRETCHES_PER_TASK, count = u->parameter->count;
    for (int64_t start = first; start < count && start < first + STRETCH * STRETCHES_PER_TASK;
         start += STRETCH)
        update_stretch(u, start, count - start < STRETCH ? (int)(count - start) : STRETCH);
}

bool dn_solver_update(dn_solver *solver, dn_network *net, const dn_recipe *recipe, int iteration,
                      float rate, dn_team *team)
{
    solver->iteration = iteration;
    const int frozen = dn_frozen_layers(solver, net, iteration);
    update u = {solver, net, .averaging_from = dn_max(recipe->max_batches / 2, 1),
                recipe->max_batches - 1000, true};
    for (int i = 0; i < net->graph.parameter_count; i++) {
        const dn_parameter *p = u.parameter = net->graph.parameters[i];
        const dn_layer_training *layer = &solver->layers[p->layer];
        u.moves = p->role < DN_ROLE_MEAN && p->layer >= frozen && iteration > layer->frozen_until &&
                  !net->layers[p->layer].only_forward;
        u.rate = rate * layer->rate_factor;
        dn_parallel_for(team, (int)((p->count - 1) / (STRETCH * STRETCHES_PER_TASK)) + 1,
                        update_task, &u);
    }
    return u.finite;
}
