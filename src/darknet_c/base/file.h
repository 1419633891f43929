/* Reading whole files, writing them atomically, and finding those that other files name. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/common.h"

/* Gives the contents, from malloc, with a NUL after them. A file of more than `limit` bytes fails
 * with the status `too_large`. */
dn_status dn_read_file(const char *path, size_t limit, dn_status too_large, char **bytes,
                       size_t *size, dn_error *err);

/* A file that replaces `path` only once it is complete. Devices and pipes are written directly. */
typedef struct {
    FILE *stream;
    char path[PATH_MAX], temporary[PATH_MAX + 48];
} dn_new_file;

dn_status dn_new_file_open(dn_new_file *file, const char *path, dn_error *err);

/* Closes the stream. If any write failed, whatever was at the path is left as it was. */
dn_status dn_new_file_commit(dn_new_file *file, dn_error *err);

void dn_new_file_discard(dn_new_file *file);

dn_status dn_write_file(const char *path, const void *bytes, size_t size, dn_error *err);

/* With any missing parents. Fails unless files can be written there. */
dn_status dn_make_folder(const char *path, dn_error *err);

/* Finds `path` from the working directory, or else beside `referrer`. */
dn_status dn_find_file(const char *path, const char *referrer, char found[PATH_MAX], dn_error *err);

/* Whether the name ends in `suffix`, in any letter case. */
bool dn_has_suffix(const char *path, const char *suffix);
