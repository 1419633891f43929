/* Many small allocations that are freed together. A zeroed dn_pool is empty. */
#pragma once

#include "base/common.h"

typedef struct {
    struct dn_pool_block *newest;
} dn_pool;

/* Zeroed memory; NULL if it runs out. */
void *dn_pool_alloc(dn_pool *pool, size_t count, size_t size);
char *dn_pool_printf(dn_pool *pool, const char *format, ...) DN_PRINTF(2);

/* Returns an array with room for one item after the `count` in `items`, which must have been
 * built by this function from NULL. */
void *dn_pool_grow(dn_pool *pool, void *items, size_t count, size_t size);

void dn_pool_free(dn_pool *pool);
