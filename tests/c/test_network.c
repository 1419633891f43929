/* Whole networks through the public API. Under a sanitizer this also finds leaks on error paths. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { MOST_LAYERS = 24, SIDE = 16 };

/* A random chain of the layers that plans fuse, alias and overwrite. */
static void write_random_cfg(char *text, size_t size)
{
    FILE *out = fmemopen(text, size, "w");
    fprintf(out, "[net]\nwidth=%d\nheight=%d\nchannels=3\n", SIDE + 4, SIDE);
    for (int layer = 0, routes = 0; layer < MOST_LAYERS - 1; layer++) {
        const int kind = layer ? random_int(0, 8) : 0, back = -random_int(1, dn_clamp(layer, 1, 6));
        const char *activation = (const char *[]){"leaky", "linear", "mish"}[random_int(0, 2)];
        if (kind >= 6 && kind < 8)
            fprintf(out, "[shortcut]\nfrom=%d\nactivation=%s\n", back, activation);
        else if (kind >= 4 && kind < 6 && routes++ < 4)
            fprintf(out, "[route]\nlayers=%d,-1\ngroups=%d\ngroup_id=%d\n", back, kind - 3,
                    random_int(0, kind - 4));
        else
            fprintf(out, "[conv]\nfilters=%d\nsize=%d\npad=1\nbatch_normalize=%d\nactivation=%s\n",
                    16 * random_int(1, 2), 1 + 2 * random_int(0, 1), random_int(0, 1), activation);
    }
    if (random_int(0, 1))
        fputs("[maxpool]\nsize=2\nstride=2\n", out);
    fclose(out);
}

static float worst_difference(const dn_tensor *a, const dn_tensor *b)
{
    float worst = 0;
    for (int i = 0; i < a->c * a->h * a->w; i++) {
        const float x = a->data[dn_planar_offset(a, i)],
                    error = fabsf(x - b->data[dn_planar_offset(b, i)]) / fmaxf(1, fabsf(x));
        worst = error <= worst ? worst : error;
    }
    return worst;
}

/* Asking for every layer turns fusion and the reuse of memory off. */
static void check_plan_against_unfused(void)
{
    char text[4096];
    write_random_cfg(text, sizeof text);
    dn_error err;
    dn_network *net;
    if (!CHECK(dn_network_create("random", 1, &(dn_options){.cfg_text = text}, &net, &err) ==
               DN_OK)) {
        puts(err.message);
        return;
    }
    float input[3 * SIDE * (SIDE + 4)];
    for (int i = 0; i < DN_COUNT(input); i++)
        input[i] = random_float(0, 1);
    const int count = dn_network_describe(net)->layer_count;
    int all[MOST_LAYERS + 1];
    for (int i = 0; i < count; i++)
        all[i] = i;
    dn_outputs fused, plain;
    CHECK(dn_network_forward(net, &(dn_forward_request){input, .batch = 1}, &fused, &err) == DN_OK);
    CHECK(dn_network_forward(net, &(dn_forward_request){input, 1, all, .layer_count = count},
                             &plain, &err) == DN_OK);
    dn_network_free(net); /* the outputs outlive it */
    if (!CHECK(worst_difference(&plain.tensors[count - 1], &fused.tensors[0]) < 1e-4))
        puts(text);
    dn_outputs_free(&fused);
    dn_outputs_free(&plain);
}

static const char DETECTOR[] =
    "[net]\nwidth=32\nheight=24\nchannels=3\n"
    "[conv]\nfilters=16\nsize=3\npad=1\nstride=2\nbatch_normalize=1\nactivation=leaky\n"
    "[conv]\nfilters=14\nsize=3\npad=1\nstride=2\nactivation=linear\n"
    "[yolo]\nnum=2\nclasses=2\nanchors=4,6,9,7\n";

typedef struct {
    dn_network *net;
    dn_image image;
    dn_detections expected;
} scene;

static void *detect_repeatedly(void *context)
{
    const scene *s = context;
    bool same = true;
    for (int i = 0; i < 20; i++) {
        dn_error err;
        dn_detections found;
        same &= dn_network_detect(s->net, &s->image, NULL, &found, &err) == DN_OK &&
                found.count == s->expected.count &&
                memcmp(found.boxes, s->expected.boxes, sizeof *found.boxes * found.count) == 0;
        dn_detections_free(&found);
    }
    return same ? context : NULL;
}

static void check_threads_and_drawing(scene *s)
{
    dn_error err;
    dn_image_create(50, 41, 3, DN_UINT8, &s->image, &err);
    for (int i = 0; i < 50 * 41 * 3; i++)
        ((uint8_t *)s->image.data)[i] = (uint8_t)random_int(0, 255);
    CHECK(dn_network_detect(s->net, &s->image, NULL, &s->expected, &err) == DN_OK &&
          s->expected.count > 0);
    pthread_t threads[4];
    for (int i = 0; i < DN_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, detect_repeatedly, s);
    for (int i = 0; i < DN_COUNT(threads); i++) {
        void *result;
        CHECK(pthread_join(threads[i], &result) == 0 && result);
    }
    dn_draw_detections(&s->image, &s->expected,
                       &(dn_names){2, (char *[]){"wider than the picture", "\xe7\x8a\xac\xff"}}, 2);
    dn_detections_free(&s->expected);
    dn_image_free(&s->image);
}

static void check_files(dn_network *net)
{
    char path[] = "weights-XXXXXX";
    close(mkstemp(path));
    const dn_options options = {.cfg_text = DETECTOR};
    dn_error err;
    dn_network *again;
    CHECK(dn_network_save(net, path, &err) == DN_OK);
    CHECK(dn_network_load("detector", path, &options, &again, &err) == DN_OK);
    dn_network_free(again);
    for (off_t size = 4 * dn_network_describe(net)->parameter_count; size >= 0; size -= 997)
        CHECK(truncate(path, size) == 0 &&
              dn_network_load("detector", path, &options, &again, &err) == DN_ERROR_WEIGHTS &&
              !again);
    unlink(path);
    CHECK(dn_network_load("detector", path, &options, &again, &err) == DN_ERROR_FILE &&
          strstr(err.message, path));
}

int main(void)
{
    for (int i = 0; i < 150; i++)
        check_plan_against_unfused();
    dn_error err;
    scene s;
    if (CHECK(dn_network_create("detector", 3, &(dn_options){.cfg_text = DETECTOR}, &s.net, &err) ==
              DN_OK)) {
        check_threads_and_drawing(&s);
        check_files(s.net);
        dn_network_free(s.net);
    }
    return finish_checks();
}
