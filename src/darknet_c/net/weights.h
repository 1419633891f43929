/* Moving a network's parameters from and to .weights files. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "net/network.h"

/* Builds a network and reads layers 0 to `layer_count` - 1, or as many whole layers as the file has
 * if that is 0. The rest keep seeded random values, and the file may go on. */
dn_status dn_network_load_partly(const char *cfg, const char *weights, const dn_options *options,
                                 int layer_count, dn_network **net, int *layers_read, dn_error *err);

/* Loads what a training can start from, and tells what that was: the whole model, a backbone, or a
 * model of the same cfg for another number of classes, without the layers that depend on it. */
dn_status dn_load_starting_weights(dn_network *net, const char *path, const dn_listener *listener, dn_error *err);

typedef enum {
    DN_READ_EXACTLY,
    DN_READ_WHOLE_LAYERS, /* the file may end after any layer, or go on */
} dn_reading;

/* Reads from the start of a file into the layers of `range`, in place. */
dn_status dn_read_layers(dn_network *net, const char *path, dn_range range, dn_reading reading, dn_error *err);

/* The bytes that a file has for these layers. */
int64_t dn_stored_bytes(const dn_network *net, dn_range layers);

/* Says which arrays a file gets in place of each parameter: usually the parameter itself. */
typedef void dn_parameter_writer(const dn_network *net, const dn_parameter *parameter, FILE *stream);
void dn_write_parameter(const dn_network *net, const dn_parameter *parameter, FILE *stream);

dn_status dn_write_layers(dn_network *net, const char *path, int layer_count, uint64_t seen,
                          dn_parameter_writer *write, dn_error *err);
