/* Names files: one class a line. dn_names_free is in dn.h. */
#pragma once

#include "base/common.h"

/* Blank lines between names count as classes, as in Darknet, unless only leaving them out gives
 * `expected` names. The length is not checked. */
dn_status dn_names_parse(const char *text, const char *path, int expected, dn_names *names,
                         dn_error *err);
dn_status dn_names_read(const char *path, int expected, dn_names *names, dn_error *err);

/* Reads exactly `classes` names from a names file, or from the one that a .data file refers to; none
 * if it refers to none. With `first_may_do`, a .data file that states `classes` takes that many from
 * a longer list, as Darknet's ImageNet classifiers do. */
dn_status dn_names_load(const char *path, int classes, bool first_may_do, dn_names *names,
                        dn_error *err);
dn_status dn_names_load_data(const char *path, int classes, bool first_may_do, dn_names *names,
                             dn_error *err);

/* The class's name, or else its number, written to `spare`. */
const char *dn_class_name(const dn_names *names, int class_id, char spare[16]);
