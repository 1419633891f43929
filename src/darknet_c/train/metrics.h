/* Average precision, by Darknet's protocol and by COCO's, from the same detections. */
#pragma once

#include "train/dataset.h"

typedef struct {
    float iou_threshold; /* of Darknet's protocol */
    int recall_points;   /* 0 for the area under the whole curve */
    float threshold;     /* of the scores that count as true and false positives */
} dn_metric_options;

#define DN_METRIC_DEFAULTS {0.5f, 0, 0.25f}

typedef struct {
    int truths, true_positives, false_positives;
    double darknet_ap;
    double ap50, ap75, ap; /* COCO's; `ap` is the mean over IoUs of 0.5 to 0.95 */
} dn_class_metrics;

typedef struct {
    int classes, images, detections;
    dn_class_metrics *per_class; /* from malloc */
    /* Counts are sums. Darknet's AP is the mean over all classes, COCO's over those with truths. */
    dn_class_metrics all;
    double iou_sum; /* of the true positives */
} dn_metrics;

/* found[i] has the detections of example i, as fractions of the image and best first. `difficult`
 * may be NULL; its boxes excuse detections in Darknet's protocol. */
dn_status dn_measure(const dn_dataset *set, const dn_dataset *difficult, const dn_detections *found,
                     int classes, const dn_metric_options *options, dn_metrics *metrics,
                     dn_error *err);

dn_box dn_detection_box(const dn_detections *found, int index);
