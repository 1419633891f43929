/* Running a plan. */
#pragma once

#include "net/network.h"

/* Like dn_network_forward, with one image in place of the request's data if `image` is set. */
dn_status dn_run_pass(dn_network *net, const dn_forward_request *request, const dn_image *image,
                      dn_placement placement, dn_outputs *outputs, dn_error *err);
