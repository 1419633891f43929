#include "base/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct dn_pool_block {
    struct dn_pool_block *older;
    max_align_t data[];
};

void *dn_pool_alloc(dn_pool *pool, size_t count, size_t size)
{
    if (count > SIZE_MAX / 2 / size)
        return NULL;
    struct dn_pool_block *block = calloc(1, sizeof *block + count * size);
    if (!block)
        return NULL;
    block->older = pool->newest;
    pool->newest = block;
    return block->data;
}

char *dn_pool_printf(dn_pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = dn_pool_alloc(pool, size, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }
    return text;
}

void *dn_pool_grow(dn_pool *pool, void *items, size_t count, size_t size)
{
    if (count & (count - 1)) /* capacities are powers of two */
        return items;
    void *grown = dn_pool_alloc(pool, count ? 2 * count : 1, size);
    if (grown && count)
        memcpy(grown, items, count * size);
    return grown;
}

void dn_pool_free(dn_pool *pool)
{
    while (pool->newest) {
        struct dn_pool_block *older = pool->newest->older;
        free(pool->newest);
        pool->newest = older;
    }
}
