#include "train/evaluate.h"

#include <stdlib.h>
#include <string.h>

#include "vision/detect.h"
#include "vision/image.h"

/* ---- Detectors ---- */

typedef struct {
    dn_network *net;
    dn_detect_options options;
    dn_set_detections *result;
} detecting;

static dn_status detect_example(void *context, int index, const dn_image *image, dn_error *err)
{
    const detecting *d = context;
    dn_detections *found = &d->result->found[index];
    const int *size = memcpy(d->result->sizes[index], (int[]){image->width, image->height},
                             sizeof *d->result->sizes);
    DN_TRY(dn_network_detect(d->net, image, &d->options, found, err));
    for (int i = 0; i < found->count; i++)
        for (int k = 0; k < 4; k++)
            found->boxes[i][k] /= (float)size[k % 2];
    return DN_OK;
}

/* Every worker has zeros for the others' images, so a sum gives each of them all. */
static dn_status share_detections(const dn_crew *crew, dn_set_detections *result, dn_error *err)
{
    enum { AT_ONCE = 256, FIELDS = 6 };
    for (int first = 0; first < result->count; first += AT_ONCE) {
        const int images = dn_min(AT_ONCE, result->count - first);
        dn_detections *found = result->found + first;
        float heads[AT_ONCE][3];
        for (int i = 0; i < images; i++)
            memcpy(heads[i],
                   (float[]){(float)found[i].count, (float)result->sizes[first + i][0],
                             (float)result->sizes[first + i][1]},
                   sizeof *heads);
        dn_crew_sum(crew, *heads, 3 * images);
        size_t total = 0;
        dn_status status = DN_OK;
        for (int i = 0; i < images; i++)
            total += (size_t)heads[i][0];
        float (*rows)[FIELDS] = calloc(total + 1, sizeof *rows), (*row)[FIELDS] = rows;
        for (int i = 0; rows && status == DN_OK && i < images; row += (size_t)heads[i++][0]) {
            for (int k = 0; k < found[i].count; k++) {
                memcpy(row[k], found[i].boxes[k], sizeof *found->boxes);
                row[k][4] = found[i].scores[k];
                row[k][5] = (float)found[i].class_ids[k];
            }
            if (!found[i].buffer)
                status = dn_detections_create((int)heads[i][0], &found[i], err);
        }
        status = dn_crew_agree(crew, rows ? status : dn_fail_memory(err, "the detections"), err);
        if (status == DN_OK)
            dn_crew_sum(crew, *rows, (int64_t)total * FIELDS);
        row = rows;
        for (int i = 0; status == DN_OK && i < images; i++) {
            memcpy(result->sizes[first + i], (int[]){(int)heads[i][1], (int)heads[i][2]},
                   sizeof *result->sizes);
            for (int k = 0; k < found[i].count; k++, row++) {
                memcpy(found[i].boxes[k], *row, sizeof *found->boxes);
                found[i].scores[k] = (*row)[4];
                found[i].class_ids[k] = (int32_t)(*row)[5];
            }
        }
        free(rows);
        DN_TRY(status);
    }
    return DN_OK;
}

/* A recurrent network takes the list as one sequence. */
dn_status dn_detect_set(dn_network *net, const dn_dataset *set, const dn_codec *codec,
                        dn_detect_options options, dn_set_detections *result, dn_error *err)
{
    *result = (dn_set_detections){set->count, calloc((size_t)set->count, sizeof *result->found),
                                  calloc((size_t)set->count, sizeof *result->sizes)};
    const bool in_order = net->info.is_recurrent;
    if (!result->found || !result->sizes || (in_order && !(options.state = dn_state_create())))
        return dn_fail_memory(err, "the detections");
    options.threads = 1;
    detecting job = {net, options, result};
    dn_dataset shared = *set;
    if (in_order)
        shared.crew = (dn_crew){0};
    dn_status status = dn_crew_agree(&set->crew, dn_network_prepare(net, err), err);
    if (status == DN_OK)
        status = dn_for_each_example(&shared, codec, in_order ? 1 : net->info.threads,
                                     detect_example, &job, err);
    if (status == DN_OK && !dn_is_alone(&shared.crew))
        status = share_detections(&set->crew, result, err);
    dn_state_free(options.state);
    return status;
}

void dn_set_detections_free(dn_set_detections *result)
{
    for (int i = 0; result->found && i < result->count; i++)
        dn_detections_free(&result->found[i]);
    free(result->found);
    free(result->sizes);
    *result = (dn_set_detections){0};
}

dn_status dn_evaluate_detector(dn_network *net, const dn_dataset *set, const dn_dataset *difficult,
                               const dn_codec *codec, const dn_metric_options *options,
                               dn_metrics *metrics, dn_error *err)
{
    *metrics = (dn_metrics){0};
    dn_detect_options settings = dn_detect_defaults();
    settings.threshold = 0.005f;
    settings.unclipped = true;
    dn_set_detections result;
    dn_status status = dn_detect_set(net, set, codec, settings, &result, err);
    if (status == DN_OK)
        status = dn_measure(set, difficult, result.found, net->info.classes, options, metrics, err);
    dn_set_detections_free(&result);
    return status;
}

/* ---- Classifiers ---- */

enum { IMAGES_AT_ONCE = 256 };

typedef struct {
    dn_network *net;
    dn_view view;
    float *scores; /* [image][class] */
} classifying;

static dn_status add_with_mirror(dn_network *net, const dn_image *image, dn_placement placement,
                                 float *scores, dn_error *err)
{
    const dn_image mirror = dn_image_upright(*image, DN_MIRRORED);
    DN_TRY(dn_add_class_scores(net, image, placement, NULL, 1, scores, err));
    return dn_add_class_scores(net, &mirror, placement, NULL, 1, scores, err);
}

/* Runs a twin of the network that has the image's proportions, with `side` as its longer or shorter
 * one. */
static dn_status add_at_size(dn_network *net, const dn_image *image, int side, dn_fit fit,
                             float *scores, dn_error *err)
{
    dn_placement whole =
        dn_place_image(image->width, image->height, (dn_shape){1, side, side}, fit);
    whole.left = whole.top = 0;
    dn_network *twin;
    DN_TRY(dn_network_twin(net, whole.width, whole.height, false, &twin, err));
    const dn_status status =
        twin->info.classes != net->info.classes
            ? dn_fail(err, DN_ERROR_CFG, "%s runs at only one size", net->cfg.path)
        : fit == DN_FIT_LETTERBOX ? add_with_mirror(twin, image, whole, scores, err)
                                  : dn_add_class_scores(twin, image, whole, NULL, 1, scores, err);
    dn_network_free(twin);
    return status;
}

static dn_status classify_example(void *context, int index, const dn_image *image, dn_error *err)
{
    static const int CROPS[][2] = {{0, 0}, {-32, 0}, {0, -32}, {-32, -32}, {-16, -16}};
    const classifying *c = context;
    const dn_shape input = c->net->info.input;
    float *scores = c->scores + (size_t)index * c->net->info.classes;
    DN_TRY(dn_check_image(image, input.c, err));
    if (c->view == DN_VIEW_WHOLE)
        return add_at_size(c->net, image, input.w, DN_FIT_CROP, scores, err);
    for (int i = 0; c->view == DN_VIEW_TEN_CROPS && i < DN_COUNT(CROPS); i++)
        DN_TRY(add_with_mirror(c->net, image,
                               (dn_placement){input.w + 32, input.h + 32, CROPS[i][0], CROPS[i][1]},
                               scores, err));
    for (int side = 224; c->view == DN_VIEW_FOUR_SIZES && side <= 320; side += 32)
        DN_TRY(add_at_size(c->net, image, side, DN_FIT_LETTERBOX, scores, err));
    if (c->view > DN_VIEW_LETTERBOXED)
        return DN_OK;
    const dn_fit fit = c->view == DN_VIEW_CENTRE      ? DN_FIT_CROP
                       : c->view == DN_VIEW_STRETCHED ? DN_FIT_STRETCH
                                                      : DN_FIT_LETTERBOX;
    return dn_add_class_scores(c->net, image,
                               dn_place_image(image->width, image->height, input, fit), NULL, 1,
                               scores, err);
}

dn_status dn_classify_set(dn_network *net, const dn_dataset *set, const dn_codec *codec,
                          dn_view view, dn_ranking_user *use, void *context, dn_error *err)
{
    const size_t classes = (size_t)net->info.classes;
    if (net->info.is_detector)
        return dn_fail(err, DN_ERROR_ARGUMENT, "%s is a detector, not a classifier", net->cfg.path);
    classifying job = {net, view, malloc(sizeof(float) * classes * IMAGES_AT_ONCE)};
    dn_prediction *best = malloc(sizeof *best * classes);
    dn_status status =
        job.scores && best ? dn_network_prepare(net, err) : dn_fail_memory(err, "the scores");
    status = dn_crew_agree(&set->crew, status, err);
    for (int first = 0; first < set->count && status == DN_OK; first += IMAGES_AT_ONCE) {
        const dn_dataset some = {.examples = set->examples + first,
                                 .count = dn_min(IMAGES_AT_ONCE, set->count - first),
                                 .crew = set->crew};
        memset(job.scores, 0, sizeof(float) * classes * some.count);
        status = dn_for_each_example(&some, codec, net->info.threads, classify_example, &job, err);
        dn_crew_sum(&set->crew, job.scores, (int64_t)classes * some.count);
        for (int i = 0; i < some.count && status == DN_OK; i++) {
            dn_rank_classes(net, job.scores + i * classes, best);
            use(context, &some.examples[i], job.scores + i * classes, best);
        }
    }
    free(job.scores);
    free(best);
    return status;
}

void dn_count_accuracy(void *context, const dn_example *example, const float *scores,
                       const dn_prediction *best)
{
    (void)scores;
    dn_accuracy *accuracy = context;
    accuracy->images++;
    accuracy->first += best[0].class_id == example->class_id;
    for (int i = 0; i < accuracy->top; i++)
        accuracy->among_top += best[i].class_id == example->class_id;
}
