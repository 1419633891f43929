/* The solver turns accumulated gradients into new parameters. It knows nothing of layers' maths. */
#pragma once

#include "train/recipe.h"

typedef struct dn_solver dn_solver;

/* One stretch of one parameter. `delta` is the negative gradient summed over the batch, less decay.
 */
typedef struct {
    const char *name;
    int slots; /* arrays of its own, each as long as the parameters */
    void (*update)(const dn_solver *solver, float rate, int count, float *values,
                   const float *delta, float *const *slots);
} dn_update_rule;

/* What a layer's keys say of its updates. */
typedef struct {
    float rate_factor, clip;
    int frozen_until; /* the last iteration without an update */
    int stops_until;  /* the last in which no gradient reaches this layer or earlier ones */
} dn_layer_training;

struct dn_solver {
    const dn_update_rule *rule;
    float momentum, decay, beta1, beta2, epsilon, average_decay;
    int batch, iteration;
    dn_layer_training *layers;
    dn_buffer *gradients;
    dn_buffer
        *state; /* the rule's slots, then the moving average of the parameters if there is one */
};

/* Gives the network's parameters their gradients. Free the solver even after a failure. */
dn_status dn_solver_create(dn_network *net, const dn_recipe *recipe, dn_solver *solver,
                           dn_error *err);
void dn_solver_free(dn_solver *solver);

/* How many of the first layers `stopbackward` freezes in this iteration. */
int dn_frozen_layers(const dn_solver *solver, const dn_network *net, int iteration);

/* Updates the parameters and zeroes their gradients. Gives whether all are still finite. */
bool dn_solver_update(dn_solver *solver, dn_network *net, const dn_recipe *recipe, int iteration,
                      float rate, dn_team *team);
