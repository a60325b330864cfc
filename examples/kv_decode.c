/* Asks kv_prefill to write the KV caches of three requests into a paged pool, which is registered once. It aborts the
 * second request halfway, and gives that request's pages to the third. */
#include "common/buffer.h"
#include "common/command_line.h"
#include "common/kv_cache.h"
#include "common/must.h"

#include <inttypes.h>
#include <stdio.h>

static uint32_t memory = UCOMM_MEMORY_HOST;
static int device;

static const flag flags[] = {
    {"memory", "where the pool is (default host)", .memory = &memory},
    {"device", "the CUDA device (default 0)", .device = &device},
    {0},
};

enum {
    REQUESTS = 3,
    ABORTED_REQUEST = 1
};

static buffer pool;
static ucomm_region *region;
static ucomm_listener *listener;
static ucomm_endpoint *prefill;
static prefill_order order;

/* Hands out each page once, in a scattered order. */
static void take_pages(void)
{
    static uint32_t taken;
    for (size_t i = 0; i < REQUEST_PAGES; i++) {
        order.pages[i] = taken++ * 37 % POOL_PAGES;
    }
}

/* Each request has its own key, so that we can revoke one request's access without affecting the others. */
static void send_order(void)
{
    must(ucomm_region_export(region, order.key));
    must(ucomm_send(prefill, &order, sizeof order, NULL, must_succeed, NULL));
}

static void check_cache(void)
{
    for (uint64_t layer = 0; layer < LAYERS; layer++) {
        for (size_t i = 0; i < REQUEST_PAGES; i++) {
            char *page = (char *)pool.data + layer * LAYER_BYTES + (size_t)order.pages[i] * PAGE_BYTES;
            ucomm_buffer written = {.data = page, .length = PAGE_BYTES, .memory = memory};
            must_work(buffer_check_frame(&written, page_seed(order.request * LAYERS + layer, i)));
        }
    }
}

/* Nothing can write to the request's pages from here on, even if its prefill side stalls now and wakes much later. */
static void on_revoked(const ucomm_result *result, void *arg)
{
    must_succeed(result, arg);
    if (order.request == ABORTED_REQUEST) {
        printf("request %" PRIu64 ": aborted after %d layers; its pages go to the next\n", order.request, LAYERS / 2);
    } else {
        check_cache();
        printf("request %" PRIu64 ": %d layers of %d pages are right\n", order.request, LAYERS, REQUEST_PAGES);
    }
    if (++order.request == REQUESTS) {
        must(ucomm_endpoint_close(prefill, NULL, must_succeed, NULL));
        return;
    }
    if (order.request - 1 != ABORTED_REQUEST) {
        take_pages();
    }
    send_order();
}

/* The whole layer is in the pool by now, and ready for any stream. */
static void on_layer(const ucomm_result *result, void *arg)
{
    uint64_t layers_wanted = order.request == ABORTED_REQUEST ? LAYERS / 2 : LAYERS;
    if (result->tag == order.request * LAYERS + layers_wanted - 1) {
        must(ucomm_region_revoke(region, order.key, NULL, on_revoked, arg));
    }
}

/* A registered region does not keep the worker running, but this pending close callback does. */
static void on_closed(const ucomm_result *result, void *arg)
{
    if (order.request < REQUESTS) {
        must_succeed(result, arg);
    }
}

static void on_accept(ucomm_endpoint *endpoint, void *arg)
{
    prefill = endpoint;
    must(ucomm_listener_close(listener));
    must(ucomm_endpoint_on_close(prefill, on_closed, arg));
    take_pages();
    send_order();
}

int main(int argc, char **argv)
{
    const char *address = command_line_parse(argc, argv, flags);
    must_work(buffer_create(&pool, LAYERS * LAYER_BYTES, memory, device));

    ucomm_worker *worker;
    ucomm_region_options options = {.struct_size = sizeof options, .on_notify = on_layer};
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_region_register(worker, pool.data, pool.size, UCOMM_ACCESS_WRITE, &options, &region));
    must(ucomm_listen(worker, address, NULL, on_accept, NULL, &listener));
    printf("listening on %s\n", ucomm_listener_address(listener));
    fflush(stdout);
    must(ucomm_worker_run(worker));

    must(ucomm_region_destroy(region));
    must(ucomm_worker_destroy(worker));
    buffer_destroy(&pool);
    return EXIT_SUCCESS;
}
