#include <stdlib.h>

#include "base/error.h"
#include "vision/detect.h"

static int compare_predictions(const void *first, const void *second)
{
    const dn_prediction *a = first, *b = second;
    return a->score > b->score ? -1 : a->score < b->score ? 1 : a->class_id - b->class_id;
}

/* With a class tree, only leaves are ranked, by their absolute probability. */
static void rank_classes(const dn_tree *tree, float *scores, int classes, dn_prediction *all)
{
    if (tree)
        dn_tree_make_absolute(tree, scores);
    for (int k = 0; k < classes; k++)
        all[k] = (dn_prediction){k, tree && tree->child_group[k] >= 0 ? 0 : scores[k]};
    qsort(all, (size_t)classes, sizeof *all, compare_predictions);
}

dn_status dn_network_classify(dn_network *net, const dn_image *image, dn_state *state, int top, dn_prediction *best,
                              dn_error *err)
{
    const int classes = net->info.classes;
    if (net->info.is_detector)
        return dn_fail(err, DN_ERROR_ARGUMENT, "%s is a detector, not a classifier; use detect", net->cfg.path);
    if (top < 1 || top > classes)
        return dn_fail(err, DN_ERROR_ARGUMENT, "top must be from 1 to %d, not %d", classes, top);
    dn_placement placement;
    dn_outputs outputs;
    DN_TRY(dn_run_on_image(net, image, state, 0, &placement, &outputs, err));

    float *scores = malloc(sizeof *scores * (size_t)classes);
    dn_prediction *all = malloc(sizeof *all * (size_t)classes);
    const dn_status status = scores && all ? DN_OK : dn_fail_memory(err, "the scores");
    if (scores && all) {
        dn_tensor_to_planar(&outputs.tensors[0], scores);
        rank_classes(net->layers[net->heads[0]].tree, scores, classes, all);
        for (int i = 0; i < top; i++)
            best[i] = all[i];
    }
    free(scores);
    free(all);
    dn_outputs_free(&outputs);
    return status;
}
