/* What the fuzz targets share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dn.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The path of a file in memory that holds the bytes until the next call. */
static inline const char *as_file(const uint8_t *bytes, size_t size)
{
    static int file = -1;
    static char path[32];
    if (file < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", file = memfd_create("input", 0));
    if (ftruncate(file, 0) || pwrite(file, bytes, size, 0) != (ssize_t)size)
        abort();
    return path;
}

/* Reads every pixel of an image that was decoded, then frees it. */
static inline void use_image(dn_status status, dn_image *image)
{
    dn_error err;
    dn_image copy;
    if (status == DN_OK && dn_image_to_bgr(image, &copy, &err) == DN_OK)
        dn_image_free(&copy);
    dn_image_free(image);
}
