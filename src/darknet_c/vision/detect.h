/* From an image to detections, in steps that other faces of the library also use. */
#pragma once

#include "layers/head.h"
#include "net/network.h"

/* Checks the image, fits it to the input and runs the network. */
dn_status dn_run_on_image(dn_network *net, const dn_image *image, dn_state *state, int threads,
                          dn_placement *placement, dn_outputs *outputs, dn_error *err);

/* Feeds the reader the boxes of every head; `outputs` start with theirs. It provides the reader's
 * scores, and gives false if memory runs out. */
bool dn_read_boxes(const dn_network *net, const dn_outputs *outputs, dn_box_reader *reader);

dn_status dn_detections_create(int count, dn_detections *found, dn_error *err);
