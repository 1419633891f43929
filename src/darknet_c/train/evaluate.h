/* Running a network over a data set. Each thread takes whole images, decoding included. */
#pragma once

#include "net/network.h"
#include "train/metrics.h"

typedef struct {
    int count;
    dn_detections *found; /* as fractions of each image */
    int (*sizes)[2];      /* its width and height */
} dn_set_detections;

/* Free the result even after a failure. */
dn_status dn_detect_set(dn_network *net, const dn_dataset *set, const dn_codec *codec,
                        dn_detect_options options, dn_set_detections *result, dn_error *err);
void dn_set_detections_free(dn_set_detections *result);

/* Unclipped boxes that score above 0.005. The caller frees metrics->per_class. */
dn_status dn_evaluate_detector(dn_network *net, const dn_dataset *set, const dn_dataset *difficult,
                               const dn_codec *codec, const dn_metric_options *options,
                               dn_metrics *metrics, dn_error *err);

typedef enum {
    DN_VIEW_CENTRE, /* the shorter side fills the input */
    DN_VIEW_STRETCHED,
    DN_VIEW_LETTERBOXED,
    DN_VIEW_TEN_CROPS,  /* five places and their mirror images */
    DN_VIEW_FOUR_SIZES, /* the longer side at 224 to 320 pixels, and their mirror images */
    DN_VIEW_WHOLE,      /* the network takes the image's proportions */
} dn_view;

/* Receives each image's summed outputs and ranking, in the list's order and on the calling thread.
 */
typedef void dn_ranking_user(void *context, const dn_example *example, const float *scores,
                             const dn_prediction *best);
dn_status dn_classify_set(dn_network *net, const dn_dataset *set, const dn_codec *codec,
                          dn_view view, dn_ranking_user *use, void *context, dn_error *err);

/* Counts as a dn_ranking_user. */
typedef struct {
    int top, images, first, among_top;
} dn_accuracy;

dn_ranking_user dn_count_accuracy;
