/* Sends the same columnar tables to each client that connects, one message a table, and then closes the connection. */
#include "common/buffer.h"
#include "common/command_line.h"
#include "common/must.h"
#include "common/table.h"

#include <stdio.h>

static uint64_t rows = 100000000;
static uint64_t count = UINT64_MAX;
static uint32_t memory = UCOMM_MEMORY_HOST;
static int device;

static const flag flags[] = {
    {"rows", "of the array; the tables get a hundredth (default 100000000)", .count = &rows, .most = 1ULL << 40},
    {"count", "after N connections, stop listening, and exit when they are served", .count = &count},
    {"memory", "where the tables are (default host)", .memory = &memory},
    {"device", "the CUDA device (default 0)", .device = &device},
    {0},
};

enum {
    TABLES = 4
};

static struct table {
    schema schema;
    buffer storage[MAX_FRAMES];
    ucomm_buffer frames[MAX_FRAMES];
} tables[TABLES];

static ucomm_listener *listener;

static void make_table(uint64_t number, schema shape)
{
    struct table *table = &tables[number];
    table->schema = shape;
    for (size_t i = 0; i < 2 * shape.column_count; i++) {
        buffer *storage = &table->storage[i];
        must_work(buffer_create(storage, frame_length(&shape, i), memory, device));
        must_work(buffer_fill(storage, frame_seed(number, i)));
        table->frames[i] = (ucomm_buffer){.data = storage->data, .length = storage->size, .memory = memory};
    }
}

static void on_sent(const ucomm_result *result, void *arg);

/* Sends only read their buffers, so all clients are served from the same ones. */
static void send_table(ucomm_endpoint *client, uint64_t number)
{
    const struct table *table = &tables[number];
    ucomm_op_options options = {.struct_size = sizeof options,
                                .tag = number,
                                .flags = UCOMM_SEND_FRAMES,
                                .header = &table->schema,
                                .header_length = sizeof table->schema};
    must(ucomm_sendv(client, table->frames, 2 * table->schema.column_count, &options, on_sent, NULL));
}

static void on_sent(const ucomm_result *result, void *arg)
{
    (void)arg;
    if (result->status == UCOMM_OK && result->tag + 1 < TABLES) {
        send_table(result->endpoint, result->tag + 1);
        return;
    }
    if (result->status != UCOMM_OK) {
        warnx("dropped a client: %s", result->message);
    }
    must(ucomm_endpoint_close(result->endpoint, NULL, NULL, NULL));
}

static void on_accept(ucomm_endpoint *client, void *arg)
{
    (void)arg;
    send_table(client, 0);
    if (--count == 0) {
        must(ucomm_listener_close(listener));
    }
}

int main(int argc, char **argv)
{
    const char *address = command_line_parse(argc, argv, flags);
    make_table(0, (schema){"mixed", 4, (rows + 99) / 100, {{8, 0}, {8, 1}, {4, 1}, {1, 1}}});
    make_table(1, (schema){"empty", 2, 0, {{8, 1}, {4, 0}}});
    make_table(2, (schema){"single", 1, (rows + 99) / 100, {{4, 1}}});
    make_table(3, (schema){"array", 1, rows, {{8, 0}}});

    ucomm_worker *worker;
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_listen(worker, address, NULL, on_accept, NULL, &listener));
    printf("listening on %s\n", ucomm_listener_address(listener));
    fflush(stdout);
    must(ucomm_worker_run(worker));
    must(ucomm_worker_destroy(worker));

    for (size_t i = 0; i < TABLES * MAX_FRAMES; i++) {
        buffer_destroy(&tables[i / MAX_FRAMES].storage[i % MAX_FRAMES]);
    }
    return EXIT_SUCCESS;
}
