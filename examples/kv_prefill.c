/* Computes a KV cache for each order of kv_decode, and puts it into that side's pages, one layer after another. */
#include "common/buffer.h"
#include "common/command_line.h"
#include "common/kv_cache.h"
#include "common/must.h"

#include <inttypes.h>
#include <stdio.h>

static uint32_t memory = UCOMM_MEMORY_HOST;
static int device;

static const flag flags[] = {
    {"memory", "where the layers are computed (default host)", .memory = &memory},
    {"device", "the CUDA device (default 0)", .device = &device},
    {0},
};

static buffer cache; /* Of one layer. */
static ucomm_endpoint *decode;
static prefill_order order;
static ucomm_remote *pool;
static ucomm_batch *pages;

static void on_order(const ucomm_result *result, void *arg);
static void on_put(const ucomm_result *result, void *arg);

static void await_order(void)
{
    must(ucomm_recv(decode, &order, sizeof order, NULL, on_order, NULL));
}

/* A model would launch its kernels here, and name their stream in the put's options. */
static void compute_layer(uint64_t tag)
{
    for (size_t i = 0; i < REQUEST_PAGES; i++) {
        buffer page = {(char *)cache.data + i * PAGE_BYTES, (char *)cache.host + i * PAGE_BYTES, PAGE_BYTES, memory};
        must_work(buffer_fill(&page, page_seed(tag, i)));
    }
}

/* One batch serves for every layer: only the offset differs. */
static void put_layer(uint64_t layer)
{
    ucomm_op_options options = {
        .struct_size = sizeof options, .flags = UCOMM_RMA_NOTIFY, .tag = order.request * LAYERS + layer};
    compute_layer(options.tag);
    must(ucomm_put_batch(pool, layer * LAYER_BYTES, cache.data, cache.size, pages, &options, on_put, NULL));
}

static void on_put(const ucomm_result *result, void *arg)
{
    uint64_t layer = result->tag % LAYERS;
    if (result->status == UCOMM_OK && layer + 1 < LAYERS) {
        put_layer(layer + 1);
        return;
    }
    if (result->status == UCOMM_E_REVOKED) {
        printf("request %" PRIu64 ": revoked at layer %" PRIu64 "\n", order.request, layer);
    } else {
        must_succeed(result, arg);
        printf("request %" PRIu64 ": %d layers have landed\n", order.request, LAYERS);
    }
    must(ucomm_batch_destroy(pages));
    must(ucomm_remote_destroy(pool));
    await_order();
}

static void on_order(const ucomm_result *result, void *arg)
{
    if (result->status == UCOMM_E_CLOSED) {
        must(ucomm_endpoint_close(decode, NULL, must_succeed, NULL));
        return;
    }
    if (result->status == UCOMM_E_CANCELED) { /* The decode side canceled its send. */
        await_order();
        return;
    }
    must_succeed(result, arg);
    ucomm_block blocks[REQUEST_PAGES];
    for (size_t i = 0; i < REQUEST_PAGES; i++) {
        blocks[i] = (ucomm_block){i * PAGE_BYTES, (uint64_t)order.pages[i] * PAGE_BYTES, PAGE_BYTES};
    }
    must(ucomm_batch_create(blocks, REQUEST_PAGES, &pages));
    must(ucomm_remote_import(decode, order.key, sizeof order.key, NULL, NULL, NULL, &pool));
    put_layer(0);
}

int main(int argc, char **argv)
{
    const char *address = command_line_parse(argc, argv, flags);
    must_work(buffer_create(&cache, (size_t)REQUEST_PAGES * PAGE_BYTES, memory, device));

    ucomm_worker *worker;
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_connect(worker, address, NULL, must_succeed, NULL, &decode));
    await_order();
    must(ucomm_worker_run(worker));
    must(ucomm_worker_destroy(worker));
    buffer_destroy(&cache);
    return EXIT_SUCCESS;
}
