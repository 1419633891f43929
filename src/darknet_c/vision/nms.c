/* Two boxes can overlap much only if their centres are close. So each survivor looks only at its
 * neighbours in a list sorted from left to right, not at every other box. */
#include "vision/nms.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    float x, y;
    int rank;
} centre;

int dn_compare_scores(const void *first, const void *second)
{
    const dn_ranked_box *a = first, *b = second;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->source != b->source ? a->source - b->source : a->group - b->group;
}

static int compare_groups(const void *first, const void *second)
{
    const dn_ranked_box *a = first, *b = second;
    return a->group != b->group ? a->group - b->group : dn_compare_scores(a, b);
}

static int compare_x(const void *first, const void *second)
{
    const centre *a = first, *b = second;
    return (a->x > b->x) - (a->x < b->x);
}

static bool overlaps(dn_box a, dn_box b, float threshold, float distance_power)
{
    const float iou = dn_box_iou(a, b);
    return iou > threshold &&
           (distance_power == 0 || iou - powf(dn_box_separation(a, b), distance_power) > threshold);
}

/* Moves the survivors of one group to `kept`. place[rank] is the box's index in `centres`, or -1
 * once it is suppressed. */
static int suppress_group(const dn_ranked_box *boxes, int count, float threshold,
                          float distance_power, centre *centres, int *place, dn_ranked_box *kept)
{
    for (int i = 0; i < count; i++)
        centres[i] = (centre){boxes[i].box.x, boxes[i].box.y, i};
    qsort(centres, (size_t)count, sizeof *centres, compare_x);
    for (int i = 0; i < count; i++)
        place[centres[i].rank] = i;

    /* An IoU above t needs centres within this many of either box's widths and heights. */
    const float reach =
        threshold > 0 ? 1.001f * (1 - threshold) * fmaxf(1, 0.5f / threshold) : INFINITY;
    int survivors = 0;
    for (int rank = 0; rank < count; rank++) {
        if (place[rank] < 0)
            continue;
        const dn_box box = boxes[rank].box;
        const float across = reach * box.w, down = reach * box.h;
        for (int step = -1; step <= 1; step += 2)
            for (int i = place[rank] + step;
                 i >= 0 && i < count && fabsf(centres[i].x - box.x) <= across; i += step) {
                const int other = centres[i].rank;
                if (fabsf(centres[i].y - box.y) <= down && other > rank && place[other] >= 0 &&
                    overlaps(box, boxes[other].box, threshold, distance_power))
                    place[other] = -1;
            }
        kept[survivors++] = boxes[rank];
    }
    return survivors;
}

int dn_suppress(dn_ranked_box *boxes, int count, float threshold, float distance_power)
{
    if (count == 0)
        return 0;
    centre *centres = malloc(sizeof *centres * (size_t)count);
    int *place = malloc(sizeof *place * (size_t)count), survivors = -1;
    if (centres && place) {
        qsort(boxes, (size_t)count, sizeof *boxes, compare_groups);
        survivors = 0;
        for (int first = 0, end = 0; first < count; first = end) {
            while (end < count && boxes[end].group == boxes[first].group)
                end++;
            survivors += suppress_group(boxes + first, end - first, threshold, distance_power,
                                        centres, place, boxes + survivors);
        }
    }
    free(centres);
    free(place);
    return survivors;
}
