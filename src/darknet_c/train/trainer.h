/* A training run: the network, its losses, the solver, the data and the checkpoints. */
#pragma once

#include "net/tape.h"
#include "train/augment.h"
#include "train/loss.h"
#include "train/solver.h"

typedef enum {
    DN_START_OVER,     /* the weights, if any, are only where it starts */
    DN_RESUME_WEIGHTS, /* if they are a checkpoint with its side file */
    DN_RESUME_LATEST,  /* or else the latest checkpoint in the backup folder, if there is one */
} dn_resumption;

typedef struct {
    dn_options network;  /* only threads, dialect, device and cfg_text count */
    const char *data;    /* NULL if the caller brings the batches */
    const char *weights; /* may be NULL */
    const char *backup;  /* in place of the .data file's; without either, nothing is saved */
    dn_resumption resumption;
    uint64_t seed;
    int max_batches;       /* in place of the cfg's, if not 0; the schedule stays the cfg's */
    float validate_epochs; /* how often to score the `valid` list; 0 for never */
    const dn_codec *codec;
    dn_listener listener;
    /* Called for each head and mini-batch, with the listener's context. May be NULL. */
    void (*on_loss)(void *context, const dn_loss *loss, const dn_loss_sums *sums);
    const char *settings; /* key=value lines in place of those of [net]; may be NULL */
    const int *gpus;      /* with two or more, each takes a share of every batch */
    int gpu_count;
    dn_crew crew; /* or other processes do; only the first saves */
} dn_training_options;

/* One row of the history. */
typedef struct {
    int32_t iteration;
    float loss, average_loss, rate, seconds;
    float score; /* mAP at IoU 0.5, or top-1 accuracy; NaN if it was not measured */
} dn_training_step;

/* The caller's own batch, in mini-batches and within those by time step. Either `values` or `boxes`
 * is set. */
typedef struct {
    const float *images;     /* [batch][c][h][w] */
    const float *values;     /* [batch][the losses' target_floats] */
    const float (*boxes)[6]; /* image, class, x, y, w, h */
    int box_count;
    /* If set, it writes the values of `count` images from `first` on, once it has seen their
     * outputs. */
    bool (*choose_values)(void *context, const dn_tensor *outputs, int first, int count,
                          dn_error *err);
    void *context;
} dn_batch;

typedef struct dn_trainer {
    dn_training_options options;
    dn_cfg settings;
    struct dn_replicas *replicas; /* on the other GPUs */
    dn_pool pool;
    dn_network *net; /* its parameters change in place */
    dn_recipe recipe;
    dn_learning learning;
    dn_solver solver;
    dn_dataset train, valid;
    int last_iteration; /* INT32_MAX if the run has no end */

    /* At the present input size. */
    dn_network *twin;
    dn_tape *tape;
    dn_loss *losses;
    int loss_count;
    dn_buffer *stages[3]; /* on the host, for a remote device's inputs, outputs and deltas */

    dn_training_step *history; /* an entry for each iteration so far */
    int iteration;
    bool failed; /* its parameters are no longer worth saving */

    const char *stem; /* of the checkpoints' paths; NULL if nothing is saved */
    int rolling_interval, numbered_interval;
    bool owns_backup; /* no other run's files are in the way */
} dn_trainer;

dn_status dn_trainer_create(const char *cfg, const dn_training_options *options,
                            dn_trainer **trainer, dn_error *err);
void dn_trainer_free(dn_trainer *trainer);

/* One iteration, on the data set if `batch` is NULL, then any validation and checkpoint that is
 * due. */
dn_status dn_trainer_step(dn_trainer *trainer, const dn_batch *batch, dn_error *err);

/* Whether the last iteration was validated, and no earlier one scored higher. */
bool dn_is_best_so_far(const dn_trainer *trainer);

/* A copy of the network as it is now. */
dn_status dn_trainer_snapshot(const dn_trainer *trainer, dn_network **net, dn_error *err);

/* Brings the parameters and all else that a checkpoint holds to the host. */
dn_status dn_trainer_fetch(const dn_trainer *trainer, dn_error *err);

/* Like dn_trainer_create and dn_trainer_step, for one device. With a leader, the data is its. */
dn_status dn_worker_create(const char *cfg, const dn_training_options *options,
                           const dn_trainer *leader, dn_trainer **trainer, dn_error *err);
dn_status dn_worker_step(dn_trainer *trainer, const dn_batch *batch, dn_error *err);

/* replicas.c, which has those two for any number of devices. */
void dn_replicas_free(struct dn_replicas *replicas);

/* Makes the twin, its tape and its losses for an input size. */
dn_status dn_trainer_resize(dn_trainer *trainer, dn_shape size, dn_error *err);

/* iteration.c: the mini-batches and the update. */
dn_status dn_run_iteration(dn_trainer *trainer, const dn_batch *batch, dn_training_step *step,
                           dn_error *err);

/* shares.c. `before` is the copy of the running statistics, from malloc, made before the worker ran
 * its `parts` of the batch. Afterwards every worker has the whole batch's gradients and cost. */
float *dn_copy_statistics(const dn_graph *graph);
dn_status dn_add_up_shares(dn_trainer *trainer, dn_range parts, const float *before, double *cost,
                           dn_error *err);

/* ---- checkpoint.c ---- */

typedef enum { DN_ROLLING, DN_NUMBERED, DN_BEST, DN_FINAL, DN_HISTORY } dn_run_file;

void dn_run_file_path(const dn_trainer *trainer, dn_run_file file, char path[PATH_MAX]);

/* Writes weights and their side file; with the rolling checkpoint, also the history. */
dn_status dn_save_checkpoint(dn_trainer *trainer, dn_run_file file, dn_error *err);

/* Whether the weights have a side file. */
bool dn_is_checkpoint(const char *weights);
dn_status dn_load_checkpoint(dn_trainer *trainer, const char *weights, dn_error *err);

/* earlier_run.c: keeps whatever files a run with this stem has left, in a folder of their own. */
dn_status dn_keep_earlier_run(const char *stem, const dn_listener *listener, dn_error *err);

/* starting_weights.c: loads what a training can start from, and tells what that was: the whole
 * model, a backbone, or a model of the same cfg for another number of classes, without the filters
 * that score them. */
dn_status dn_load_starting_weights(dn_network *net, const char *path, const dn_listener *listener,
                                   dn_error *err);
