#include "train/metrics.h"

#include <math.h>
#include <stdlib.h>

enum {
    COCO_THRESHOLDS = 10,
    COCO_MOST_DETECTIONS = 100,
    COCO_POINTS = 101,
    DARKNET = COCO_THRESHOLDS,
    PROTOCOLS
};

/* Bit p of each mask is for protocol p: COCO's at each threshold, then Darknet's. */
typedef struct {
    float score;
    int class_id, order;
    uint16_t counts, hits;
} verdict;

dn_box dn_detection_box(const dn_detections *found, int index)
{
    const float *b = found->boxes[index];
    return (dn_box){(b[0] + b[2]) / 2, (b[1] + b[3]) / 2, b[2] - b[0], b[3] - b[1]};
}

/* The truth of the class that overlaps most, among those whose `taken` lacks the bits of `mask`. */
static int best_match(const dn_example *example, dn_box box, int class_id, const uint16_t *taken,
                      unsigned mask, float *iou)
{
    int best = -1;
    *iou = 0;
    for (int t = 0; t < example->box_count; t++) {
        const float overlap = example->boxes[t].class_id == class_id && !(mask && taken[t] & mask)
                                  ? dn_box_iou(box, example->boxes[t].box)
                                  : 0;
        if (overlap > *iou) {
            *iou = overlap;
            best = t;
        }
    }
    return best;
}

/* COCO gives a detection the best truth that is still free; Darknet the best, even if it is taken.
 */
static verdict judge(const dn_example *example, const dn_example *difficult, dn_box box, verdict v,
                     uint16_t *taken, const dn_metric_options *options, dn_metrics *metrics)
{
    float closest, iou;
    int match = best_match(example, box, v.class_id, taken, 0, &closest);
    if (closest > options->iou_threshold && !(taken[match] >> DARKNET & 1)) {
        taken[match] |= v.hits = 1 << DARKNET;
    } else if (closest <= options->iou_threshold && difficult &&
               best_match(difficult, box, v.class_id, NULL, 0, &iou) >= 0 &&
               iou > options->iou_threshold) {
        v.counts &= (uint16_t)~(1u << DARKNET);
    }
    if (v.score > options->threshold && v.counts >> DARKNET) {
        dn_class_metrics *own = &metrics->per_class[v.class_id];
        ++*(v.hits ? &own->true_positives : &own->false_positives);
        metrics->iou_sum += v.hits ? closest : 0;
    }
    for (int p = 0; p < COCO_THRESHOLDS && v.counts & 1 && closest >= 0.5 + 0.05 * p; p++) {
        match = best_match(example, box, v.class_id, taken, 1u << p, &iou);
        if (iou >= 0.5 + 0.05 * p) {
            taken[match] |= 1 << p;
            v.hits |= 1 << p;
        }
    }
    return v;
}

static const dn_example *example_at(const dn_dataset *set, int position)
{
    for (int i = set ? dn_min(position, set->count - 1) : -1;
         i >= 0 && set->examples[i].position >= position; i--)
        if (set->examples[i].position == position)
            return &set->examples[i];
    return NULL;
}

static bool judge_image(const dn_example *example, const dn_dataset *difficult,
                        const dn_detections *found, const dn_metric_options *options,
                        verdict *verdicts, dn_metrics *metrics)
{
    uint16_t *taken = calloc((size_t)example->box_count + 1, sizeof *taken);
    int *seen = calloc((size_t)metrics->classes, sizeof *seen);
    const bool enough = taken && seen;
    for (int t = 0; t < example->box_count; t++)
        metrics->per_class[example->boxes[t].class_id].truths++;
    for (int i = 0; enough && i < found->count; i++) {
        const int k = found->class_ids[i], order = metrics->detections++;
        const verdict v = {found->scores[i], k, order,
                           seen[k]++ < COCO_MOST_DETECTIONS ? (1 << PROTOCOLS) - 1 : 1 << DARKNET,
                           0};
        verdicts[order] = judge(example, example_at(difficult, example->position),
                                dn_detection_box(found, i), v, taken, options, metrics);
    }
    free(taken);
    free(seen);
    return enough;
}

static int compare_verdicts(const void *first, const void *second)
{
    const verdict *a = first, *b = second;
    return a->class_id != b->class_id ? a->class_id - b->class_id
           : a->score != b->score     ? (a->score > b->score ? -1 : 1)
                                      : a->order - b->order;
}

/* Walks the curve from its end, so that `precision` is the highest at this recall or beyond. */
static double average_precision(const verdict *verdicts, int count, int truths, int protocol,
                                int points)
{
    int hits = 0, counted = 0, point = points - 1;
    for (int i = 0; i < count; i++) {
        hits += verdicts[i].hits >> protocol & 1;
        counted += verdicts[i].counts >> protocol & 1;
    }
    double precision = 0, total = 0;
    for (int i = count - 1; i >= 0 && hits; i--) {
        if (verdicts[i].hits >> protocol & 1) {
            for (; point >= 0 && point * (1.0 / (points - 1)) > (double)hits / truths; point--)
                total += precision;
            precision = fmax(precision, (double)hits-- / counted);
            total += points ? 0 : precision;
        }
        counted -= verdicts[i].counts >> protocol & 1;
    }
    return points ? (total + precision * (point + 1)) / points : total / dn_max(truths, 1);
}

static void sum_up(const verdict *verdicts, const dn_metric_options *options, dn_metrics *metrics)
{
    dn_class_metrics *all = &metrics->all;
    int present = 0;
    for (int k = 0; k < metrics->classes; k++)
        present += metrics->per_class[k].truths > 0;
    for (int k = 0, first = 0, end = 0; k < metrics->classes; k++, first = end) {
        dn_class_metrics *own = &metrics->per_class[k];
        while (end < metrics->detections && verdicts[end].class_id == k)
            end++;
        own->darknet_ap = average_precision(verdicts + first, end - first, own->truths, DARKNET,
                                            options->recall_points);
        for (int p = 0; p < COCO_THRESHOLDS; p++) {
            const double ap =
                average_precision(verdicts + first, end - first, own->truths, p, COCO_POINTS);
            own->ap += ap / COCO_THRESHOLDS;
            own->ap50 = p == 0 ? ap : own->ap50;
            own->ap75 = p == 5 ? ap : own->ap75;
        }
        all->truths += own->truths;
        all->true_positives += own->true_positives;
        all->false_positives += own->false_positives;
        all->darknet_ap += own->darknet_ap / metrics->classes;
        all->ap += own->ap / dn_max(present, 1);
        all->ap50 += own->ap50 / dn_max(present, 1);
        all->ap75 += own->ap75 / dn_max(present, 1);
    }
}

dn_status dn_measure(const dn_dataset *set, const dn_dataset *difficult, const dn_detections *found,
                     int classes, const dn_metric_options *options, dn_metrics *metrics,
                     dn_error *err)
{
    size_t total = 1;
    for (int i = 0; i < set->count; i++)
        total += (size_t)found[i].count;
    *metrics = (dn_metrics){classes, set->count,
                            .per_class = calloc((size_t)classes, sizeof *metrics->per_class)};
    verdict *verdicts = total < INT32_MAX ? malloc(sizeof *verdicts * total) : NULL;
    bool enough = verdicts && metrics->per_class;
    for (int i = 0; enough && i < set->count; i++)
        enough = judge_image(&set->examples[i], difficult, &found[i], options, verdicts, metrics);
    if (enough) {
        qsort(verdicts, total - 1, sizeof *verdicts, compare_verdicts);
        sum_up(verdicts, options, metrics);
    }
    free(verdicts);
    return enough ? DN_OK : dn_fail_memory(err, "the evaluation");
}
