/* The original Darknet's C interface, for programs and bindings that were written for it. New
 * programs should use dn.h.
 *
 * box, image, metadata and detection have the original's layout. network and layer have only the
 * fields that programs read, so code that touches them must be compiled against this header.
 *
 * Where the original ends the process, these functions print the reason on stderr and return NULL
 * or an empty image, which every other function accepts. A network serves one thread at a time.
 */
#ifndef DARKNET_H
#define DARKNET_H

/* Programs written for the original count on these. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Centre and size. */
typedef struct {
    float x, y, w, h;
} box;

/* Planes of red, green and blue, from 0 to 1. */
typedef struct {
    int w, h, c;
    float *data;
} image;

typedef struct {
    int classes;
    char **names;
} metadata;

typedef struct detection {
    box bbox;
    int classes;
    float *prob;
    float *mask; /* always NULL */
    float objectness;
    int sort_class;
} detection;

typedef struct layer {
    int w, h, c, inputs;
    int out_w, out_h, out_c, outputs;
    int classes, n; /* of a detection head: n is its boxes in each cell */
} layer;

typedef struct network {
    int n, batch;
    int w, h, c, inputs, outputs;
    layer *layers;
    float *output; /* of the last prediction */
    struct darknet_private *private_;
} network;

/* The keys of a .data file. */
typedef struct list list;

/* ---- Networks ---- */

/* Without weights the network is untrained. Its batch starts at 1, whatever the cfg says. */
network *load_network(const char *cfg, const char *weights, int clear);
void free_network(network *net);
void set_batch_network(network *net, int batch);
int network_width(network *net);
int network_height(network *net);
void reset_rnn(network *net);
void cuda_set_device(int index);

/* Both give the last layer's output, which is valid until the next prediction. */
float *network_predict(network *net, float *input);
float *network_predict_image(network *net, image im); /* letterboxes */

/* ---- Detections ---- */

/* The boxes of the last prediction's first image, which was letterboxed from w x h. They are in its
 * pixels, or in fractions of it with `relative`. */
detection *get_network_boxes(network *net, int w, int h, float thresh, float hier, int *map,
                             int relative, int *num);
detection *make_network_boxes(network *net, float thresh, int *num);
void free_detections(detection *dets, int n);

/* Suppression zeroes scores: class by class, or for whole boxes by objectness. */
void do_nms_sort(detection *dets, int total, int classes, float thresh);
void do_nms_obj(detection *dets, int total, int classes, float thresh);
float box_iou(box a, box b);

/* Prints and draws boxes given in fractions. The font is built in, so `alphabet` is not used. */
void draw_detections(image im, detection *dets, int num, float thresh, char **names,
                     image **alphabet, int classes);
image **load_alphabet(void);

/* ---- Images ---- */

image make_image(int w, int h, int c);
image copy_image(image im);
image load_image(const char *path, int w, int h, int c); /* stretched, unless w or h is 0 */
image load_image_color(const char *path, int w, int h);
image resize_image(image im, int w, int h);
image letterbox_image(image im, int w, int h);
void rgbgr_image(image im);
void save_image(image im, const char *name); /* as name.jpg */
void free_image(image im);

/* ---- Files and helpers ---- */

list *read_data_cfg(const char *path);
char *option_find_str(list *options, const char *key, char *fallback);
int option_find_int(list *options, const char *key, int fallback);
void free_list(list *options);
char **get_labels(const char *path); /* ends with NULL */
metadata get_metadata(const char *data_path);
void free_ptrs(void **pointers, int n);
void top_k(float *values, int n, int k, int *indices);
double what_time_is_it_now(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
