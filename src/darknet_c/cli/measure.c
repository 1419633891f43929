/* detector map and detector recall. */
#include <math.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "formats/names.h"
#include "train/evaluate.h"

static double ratio(double part, double whole)
{
    return whole ? part / whole : 0;
}

/* AlexeyAB's report, and then COCO's figures. */
static void print_metrics(const dn_metrics *m, const dn_metric_options *options,
                          const dn_names *names)
{
    printf("\n detections_count = %d, unique_truth_count = %d  \n", m->detections, m->all.truths);
    for (int k = 0; k < m->classes; k++)
        printf("class_id = %d, name = %s, ap = %2.2f%%   \t (TP = %d, FP = %d) \n", k,
               dn_class_name(names, k, (char[16]){0}), 100 * m->per_class[k].darknet_ap,
               m->per_class[k].true_positives, m->per_class[k].false_positives);
    const int hits = m->all.true_positives, reported = hits + m->all.false_positives;
    const double precision = ratio(hits, reported), recall = ratio(hits, m->all.truths);
    printf("\n for conf_thresh = %1.2f, precision = %1.2f, recall = %1.2f, F1-score = %1.2f \n",
           options->threshold, precision, recall,
           ratio(2 * precision * recall, precision + recall));
    printf(" for conf_thresh = %0.2f, TP = %d, FP = %d, FN = %d, average IoU = %2.2f %% \n",
           options->threshold, hits, m->all.false_positives, m->all.truths - hits,
           100 * ratio(m->iou_sum, reported));
    printf("\n IoU threshold = %2.0f %%, ", 100 * options->iou_threshold);
    printf(options->recall_points ? "used %d Recall-points \n"
                                  : "used Area-Under-Curve for each unique Recall \n",
           options->recall_points);
    printf(" mean average precision (mAP@%0.2f) = %f, or %2.2f %% \n", options->iou_threshold,
           m->all.darknet_ap, 100 * m->all.darknet_ap);

    printf("\n COCO protocol, over the classes that have truths:\n");
    for (int k = 0; k < m->classes; k++)
        if (m->per_class[k].truths)
            printf(" %s: AP50 = %f, AP50:95 = %f\n", dn_class_name(names, k, (char[16]){0}),
                   m->per_class[k].ap50, m->per_class[k].ap);
    printf(" COCO AP50 = %f, AP75 = %f, AP50:95 = %f\n", m->all.ap50, m->all.ap75, m->all.ap);
}

static dn_status measure_map(dn_bench *b, dn_error *err)
{
    dn_metric_options options = DN_METRIC_DEFAULTS;
    DN_TRY(dn_parse_float("-thresh", dn_flag(b->args, "-thresh"), &options.threshold, err));
    DN_TRY(dn_parse_float("-iou_thresh", dn_flag(b->args, "-iou_thresh"), &options.iou_threshold,
                          err));
    DN_TRY(dn_parse_int("-points", dn_flag(b->args, "-points"), 0, 100000, &options.recall_points,
                        err));
    if (options.recall_points == 1 || options.iou_threshold < 0 || options.iou_threshold > 1)
        return dn_fail(err, DN_ERROR_ARGUMENT,
                       "-points must be 0 or at least 2, and -iou_thresh from 0 to 1");
    dn_dataset difficult = {0};
    dn_metrics metrics = {0};
    dn_status status = DN_OK;
    if (dn_key_find(b->data.sections, "difficult"))
        status = dn_dataset_for(&b->net->info, &b->data, "difficult",
                                (dn_dataset_options){.listener = dn_console}, &difficult, err);
    if (status == DN_OK)
        status = dn_evaluate_detector(b->net, &b->set, &difficult, b->args->codec, &options,
                                      &metrics, err);
    if (status == DN_OK)
        print_metrics(&metrics, &options, &b->names);
    free(metrics.per_class);
    dn_dataset_free(&difficult);
    return status;
}

dn_status dn_detector_map(const dn_arguments *args, dn_error *err)
{
    return dn_with_bench(args, "valid", true, measure_map, err);
}

static void print_recalls(const dn_dataset *set, const dn_detections *all)
{
    int truths = 0, covered = 0;
    double proposals = 0, iou_sum = 0;
    for (int i = 0; i < set->count; i++) {
        const dn_detections *found = &all[i];
        proposals += found->count;
        for (int t = 0; t < set->examples[i].box_count; t++, truths++) {
            float best = 0;
            for (int d = 0; d < found->count; d++)
                best = fmaxf(best,
                             dn_box_iou(dn_detection_box(found, d), set->examples[i].boxes[t].box));
            iou_sum += best;
            covered += best > 0.5f;
        }
        fprintf(stderr, "%5d %5d %5d\tRPs/Img: %.2f\tIOU: %.2f%%\tRecall:%.2f%%\n", i, covered,
                truths, proposals / (i + 1), 100 * ratio(iou_sum, truths),
                100 * ratio(covered, truths));
    }
}

static dn_status measure_recall(dn_bench *b, dn_error *err)
{
    const dn_detect_options options = {0.001f, 0.4f, 0.5f, .objects_only = true, .unclipped = true};
    dn_set_detections result;
    const dn_status status = dn_detect_set(b->net, &b->set, b->args->codec, options, &result, err);
    if (status == DN_OK && b->set.crew.rank == 0)
        print_recalls(&b->set, result.found);
    dn_set_detections_free(&result);
    return status;
}

dn_status dn_detector_recall(const dn_arguments *args, dn_error *err)
{
    return dn_with_bench(args, "valid", true, measure_recall, err);
}
