// A region, a key to it and the remote that the key gives: on two workers of one thread, or in two processes.
#ifndef TEST_RMA_SITE_H
#define TEST_RMA_SITE_H

#include "support/stepped.h"

#define ALL_RIGHTS (UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC)

// More than the window lets an initiator have under way, so it moves only while a target that serves it runs.
#define WINDOW (2 * MIB)
#define LONG_SIZE (4 * WINDOW)

// Served over each link, and direct. A setup that permits all links, or only RDMA, asks for a direct region,
// unless its `size` is ALL_SERVED.
#define ALL_SERVED ((size_t)2)
#define DIRECT(function) ((test_case){#function "/direct", function, ONCE})
#define EACH_PATH(function) TEST(function, EACH_LINK), DIRECT(function)

bool wants_direct(const setup *given);

// The notifications of a region.
typedef struct notices {
    size_t count;
    outcome last;
    char header[UCOMM_NOTIFY_MAX];
    size_t header_length;
    bool (*check)(void *arg); // Optional. It runs inside the callback.
    void *arg;
    size_t failed_checks;
} notices;

// It must not move while the region exists.
typedef struct exported {
    ucomm_region *region;
    uint8_t *data;
    size_t size;
    uint8_t key[UCOMM_KEY_SIZE];
    notices notices;
} exported;

// Allocates a region on the pair's worker, in host memory unless the setup's `size` is ON_DEVICE.
#define ON_DEVICE ((size_t)1)
void export_region(exported *target, pair *p, size_t size, uint32_t rights);

// The client is the initiator, and the server the target.
typedef struct site {
    stepped s;
    exported target;
    ucomm_remote *remote;
} site;

// With all rights. It asserts that the path is the one that the setup asks for.
void site_open(site *at, const setup *given, size_t size);
ucomm_remote *site_import(site *at, const uint8_t *key, int expected);
void site_flush(site *at, int expected);

#define site_await(at, result, expected) stepped_await(&(at)->s, result, expected)
#define site_close(at) stepped_close(&(at)->s)
#define initiator_of(at) ((at)->s.client.loop.worker)

// Runs both until some, but not all, of a transfer has moved.
void site_run_until_moving(site *at, ucomm_op_id id);

// Between two processes. The first returns when the second has its remote.
void share_key(pair *p, const uint8_t *key);
ucomm_remote *import_shared_key(pair *p);

// Of a put or a get, whose buffer is made inaccessible by its callback. A put's bytes are all 1.
void guarded_access(guarded *op, bool is_put, ucomm_remote *remote, size_t size, uint32_t timeout_ms);

// Gives one worker many turns, while the other gets none.
void run_alone(pair *side);

// With kernel buffers too small for even one fragment, UCX's tcp is sure to keep one that its peer does not read.
// UCX 1.13 copies the first, so the access must be one of guarded_access_in_pieces(), whose second follows at once.
void make_tcp_hold_fragments(void);

// The pieces are long enough to be fragments of their own, where shorter ones would be gathered.
void guarded_access_in_pieces(guarded *op, bool is_put, ucomm_remote *remote, size_t size, uint32_t timeout_ms);

bool is_all(const void *data, size_t size, uint8_t byte);

#define start_put(remote, offset, buffer, length, options, result)                                                     \
    assert_ok(ucomm_put(remote, offset, buffer, length, options, record, fresh(result)))
#define start_get(remote, offset, buffer, length, options, result)                                                     \
    assert_ok(ucomm_get(remote, offset, buffer, length, options, record, fresh(result)))
#define start_add(remote, offset, operand, previous, result)                                                           \
    assert_ok(ucomm_atomic(remote, offset, UCOMM_ATOMIC_ADD, operand, 0, previous, NULL, record, fresh(result)))
#define start_flush(endpoint, options, result) assert_ok(ucomm_endpoint_flush(endpoint, options, record, fresh(result)))
#define start_revoke(region, key, options, result)                                                                     \
    assert_ok(ucomm_region_revoke(region, key, options, record, fresh(result)))

#endif
