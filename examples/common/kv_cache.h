/*
 * What kv_decode and kv_prefill agree on. The decode side has a pool of pages for each layer, and a request takes the
 * same scattered pages in all of them. Both sides are taken to have the same byte order.
 */
#ifndef EXAMPLES_KV_CACHE_H
#define EXAMPLES_KV_CACHE_H

#include <ucomm.h>

enum {
    LAYERS = 8,
    PAGE_BYTES = 4096,
    POOL_PAGES = 512,
    REQUEST_PAGES = 200
};

#define LAYER_BYTES ((size_t)POOL_PAGES * PAGE_BYTES)

/* Asks the prefill side for a request's cache. Each layer is one put, with `request * LAYERS + layer` as its tag. */
typedef struct prefill_order {
    uint64_t request;
    uint8_t key[UCOMM_KEY_SIZE];
    uint32_t pages[REQUEST_PAGES];
} prefill_order;

/* The contents are a pattern that differs from page to page and from tag to tag, so that every byte can be checked. */
static inline uint64_t page_seed(uint64_t tag, size_t page)
{
    return tag + page * 31;
}

#endif
