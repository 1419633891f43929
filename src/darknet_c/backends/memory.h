/* A backend's memory, for code that should not care whether it is the host's. On the CPU nothing
 * here copies. */
#pragma once

#include "backends/backend.h"

/* Uninitialised; NULL if memory runs out. */
dn_buffer *dn_allocate(const dn_backend *backend, size_t floats);

/* Close it even after a failure. */
dn_status dn_open_workspace(const dn_backend *backend, dn_workspace *space, dn_error *err);
void dn_close_workspace(dn_workspace *space);

/* Waits for all that was begun, and reports any failure. Without `enough`, memory has run out. */
dn_status dn_wait(const dn_workspace *space, bool enough, dn_error *err);

/* The same within a step, which keeps the failure in the workspace. Gives whether all is well. */
bool dn_wait_in_step(const dn_workspace *space, bool enough);

/* To or from the host, by the next dn_wait. On the CPU both must be the same memory. */
void dn_transfer(const dn_workspace *space, const dn_tensor *from, const dn_tensor *to, int batch);
void dn_transfer_floats(const dn_workspace *space, const float *from, float *to, size_t count);

/* Gives a tensor on the host to stand for `own`, in `*stage` if it needs memory. Nothing is copied.
 * False if memory runs out. */
bool dn_host_tensor(const dn_workspace *space, const dn_tensor *own, int batch, dn_buffer **stage,
                    dn_tensor *host);

/* Floats in the backend's memory, and room for them on the host. */
typedef struct {
    dn_buffer *own, *host;
} dn_mirror;

/* Zeroed; false if memory runs out. Free it even then. */
bool dn_mirror_create(const dn_workspace *space, size_t floats, dn_mirror *mirror);
void dn_mirror_fetch(const dn_workspace *space, dn_mirror mirror);
void dn_mirror_send(const dn_workspace *space, dn_mirror mirror);
void dn_mirror_clear(const dn_workspace *space, dn_mirror mirror);
void dn_mirror_free(dn_mirror *mirror);
