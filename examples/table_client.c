/* Starts processes that each fetch table_server's tables, knowing nothing of their sizes, and check every byte. */
#define _POSIX_C_SOURCE 200809L
#include "common/buffer.h"
#include "common/command_line.h"
#include "common/must.h"
#include "common/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t clients = 1;
static uint64_t count = 3;
static uint32_t memory = UCOMM_MEMORY_HOST;
static size_t pool_size;

static const flag flags[] = {
    {"clients", "how many processes (default 1)", .count = &clients, .most = 1024},
    {"count", "how many times each connects (default 3)", .count = &count},
    {"memory", "where the tables land; with cuda, client N uses device N (default host)", .memory = &memory},
    {"pool", "give each a pool of this size (default: malloc or cudaMalloc for each frame)", .size = &pool_size},
    {0},
};

/* Each client process has its own copy of these. */
static int client;
static ucomm_allocator *allocator;

static void *host_allocate(size_t size, void *unused)
{
    (void)unused;
    return malloc(size);
}

static void host_free(void *data, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    free(data);
}

/* The hooks are where a memory manager of your own, such as RMM, would go. */
static void make_allocator(void)
{
    ucomm_allocator_options options = {.struct_size = sizeof options, .memory = memory, .pool_size = pool_size};
    if (pool_size) {
        options.device = memory == UCOMM_MEMORY_CUDA ? client : 0;
    } else {
        options.allocate = memory == UCOMM_MEMORY_CUDA ? buffer_device_allocate : host_allocate;
        options.free = memory == UCOMM_MEMORY_CUDA ? buffer_device_free : host_free;
    }
    must(ucomm_allocator_create(&options, &allocator));
}

static void check_table(const ucomm_result *result)
{
    schema table = {0};
    if (result->header_length == sizeof table) {
        memcpy(&table, result->header, sizeof table);
    }
    if (!table.column_count || table.column_count > MAX_COLUMNS || result->frame_count != 2 * table.column_count) {
        errx(EXIT_FAILURE, "message %" PRIu64 " is not a table", result->tag);
    }
    for (size_t i = 0; i < result->frame_count; i++) {
        const ucomm_buffer *frame = &result->frames[i];
        if (frame->length != frame_length(&table, i) || (frame->length && frame->memory != memory)) {
            errx(EXIT_FAILURE, "frame %zu of table %" PRIu64 " has the wrong length or place", i, result->tag);
        }
        must_work(buffer_check_frame(frame, frame_seed(result->tag, i)));
    }
    printf("client %d: %.*s, %" PRIu32 " x %" PRIu64 " values in %zu bytes of %s memory, is intact\n", client,
           (int)sizeof table.name, table.name, table.column_count, table.rows, result->length,
           memory == UCOMM_MEMORY_CUDA ? "cuda" : "host");
    fflush(stdout);
}

static void on_table(const ucomm_result *result, void *arg);

static void await_table(ucomm_endpoint *server)
{
    ucomm_op_options options = {.struct_size = sizeof options,
                                .tag_ignore = UINT64_MAX,
                                .flags = UCOMM_RECV_ALLOCATE,
                                .memory = memory, /* Whichever memory the server keeps them in. */
                                .host_allocator = memory == UCOMM_MEMORY_HOST ? allocator : NULL,
                                .device_allocator = memory == UCOMM_MEMORY_CUDA ? allocator : NULL};
    must(ucomm_recv(server, NULL, 0, &options, on_table, NULL));
}

static void on_table(const ucomm_result *result, void *arg)
{
    if (result->status == UCOMM_E_CLOSED) { /* The server has sent them all. */
        must(ucomm_endpoint_close(result->endpoint, NULL, NULL, NULL));
        return;
    }
    must_succeed(result, arg);
    check_table(result);
    for (size_t i = 0; i < result->frame_count; i++) {
        must(ucomm_free(allocator, result->frames[i].data, result->frames[i].length));
    }
    await_table(result->endpoint);
}

static void be_client(const char *address)
{
    ucomm_worker_options options = {.struct_size = sizeof options};
    if (memory == UCOMM_MEMORY_CUDA) {
        must_work(buffer_use_device(client));
        options.flags = UCOMM_WORKER_BIND_DEVICE;
        options.device = client;
    }
    ucomm_worker *worker;
    must(ucomm_worker_create(NULL, &options, &worker));
    make_allocator();

    for (uint64_t i = 0; i < count; i++) {
        ucomm_endpoint *server;
        must(ucomm_connect(worker, address, NULL, must_succeed, NULL, &server));
        await_table(server);
        must(ucomm_worker_run(worker));
    }
    must(ucomm_worker_destroy(worker));
    must(ucomm_allocator_destroy(allocator));
}

int main(int argc, char **argv)
{
    const char *address = command_line_parse(argc, argv, flags);

    /* Fork first: a child can use neither libucomm nor CUDA once its parent has. */
    for (client = 0; client < (int)clients; client++) {
        pid_t child = fork();
        if (child < 0) {
            err(EXIT_FAILURE, "cannot start a client");
        }
        if (child == 0) {
            be_client(address);
            return EXIT_SUCCESS;
        }
    }
    int failed = 0;
    for (int status; wait(&status) > 0;) {
        failed += status != 0;
    }
    if (failed) {
        errx(EXIT_FAILURE, "%d of %" PRIu64 " clients failed", failed, clients);
    }
    return EXIT_SUCCESS;
}
