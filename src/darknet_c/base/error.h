/* Filling in a dn_error. Each dn_fail function returns the status that it records. */
#pragma once

#include "base/common.h"

dn_status dn_fail(dn_error *err, dn_status status, const char *format, ...) DN_PRINTF(3);

/* Appends the system's description of `code`. */
dn_status dn_fail_errno(dn_error *err, int code, const char *format, ...) DN_PRINTF(3);

dn_status dn_fail_memory(dn_error *err, const char *purpose);

dn_status dn_error_prefix(dn_error *err, const char *format, ...) DN_PRINTF(2);
dn_status dn_error_append(dn_error *err, const char *format, ...) DN_PRINTF(2);

/* Where progress and findings go, a line at a time. The core itself never prints. */
typedef struct {
    void (*say)(void *context, const char *line);
    void *context;
} dn_listener;

void dn_tell(const dn_listener *listener, const char *format, ...) DN_PRINTF(2);
