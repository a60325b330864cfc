#include "site.h"

bool wants_direct(const setup *given)
{
    return (given->endpoint.links == 0 || given->endpoint.links == UCOMM_LINK_RDMA) && given->size != ALL_SERVED;
}

static void record_notice(const ucomm_result *result, void *arg)
{
    notices *seen = arg;
    seen->count++;
    seen->header_length = result->header_length;
    if (result->header_length > 0) {
        memcpy(seen->header, result->header, result->header_length);
    }
    seen->failed_checks += seen->check && !seen->check(seen->arg);
    record(result, fresh(&seen->last));
}

void export_region(exported *target, pair *p, size_t size, uint32_t rights)
{
    *target = (exported){.size = size};
    uint32_t memory = p->setup.size == ON_DEVICE ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST;
    assert_ok(ucomm_region_allocate(p->loop.worker, size, rights,
                                    OPTIONS(region, .flags = wants_direct(&p->setup) ? UCOMM_REGION_DIRECT : 0,
                                            .memory = memory, .on_notify = record_notice, .arg = &target->notices),
                                    &target->region));
    ucomm_buffer whole;
    assert_ok(ucomm_region_buffer(target->region, &whole));
    assert_int_equal(whole.length, size);
    assert_int_equal(whole.memory, memory);
    target->data = whole.data;
    assert_ok(ucomm_region_export(target->region, target->key));
}

ucomm_remote *site_import(site *at, const uint8_t *key, int expected)
{
    outcome imported;
    ucomm_remote *remote = NULL;
    assert_ok(ucomm_remote_import(at->s.client.near, key, UCOMM_KEY_SIZE, NULL, record, fresh(&imported), &remote));
    site_await(at, &imported, expected);
    return remote;
}

void site_open(site *at, const setup *given, size_t size)
{
    stepped_open(&at->s, given);
    export_region(&at->target, &at->s.server, size, ALL_RIGHTS);
    at->remote = site_import(at, at->target.key, UCOMM_OK);
    assert_int_equal(ucomm_remote_length(at->remote), size);
    assert_int_equal(ucomm_remote_direct(at->remote) != 0, wants_direct(given) && given->size != ON_DEVICE);
}

void site_flush(site *at, int expected)
{
    outcome flushed;
    start_flush(at->s.client.near, NULL, &flushed);
    site_await(at, &flushed, expected);
}

void site_run_until_moving(site *at, ucomm_op_id id)
{
    size_t moved = 0;
    for (double deadline = now_ms() + PATIENCE_MS; moved == 0;) {
        assert_true(now_ms() < deadline);
        stepped_turn(&at->s);
        assert_ok(ucomm_bytes_moved(initiator_of(at), id, &moved));
    }
}

void share_key(pair *p, const uint8_t *key)
{
    process_tell(&p->peer, key, UCOMM_KEY_SIZE);
    process_meet(&p->peer, &p->loop);
}

ucomm_remote *import_shared_key(pair *p)
{
    uint8_t key[UCOMM_KEY_SIZE];
    process_hear(&p->peer, key, sizeof key);
    outcome imported;
    ucomm_remote *remote = NULL;
    assert_ok(ucomm_remote_import(p->near, key, sizeof key, NULL, record, fresh(&imported), &remote));
    await(&p->loop, &imported, UCOMM_OK);
    process_meet(&p->peer, NULL);
    return remote;
}

void guarded_access(guarded *op, bool is_put, ucomm_remote *remote, size_t size, uint32_t timeout_ms)
{
    guarded_map(op, size);
    if (is_put) {
        memset(op->buffer, 1, size);
    }
    const ucomm_op_options *options = OP(.timeout_ms = timeout_ms, .id = &op->id);
    assert_ok(is_put ? ucomm_put(remote, 0, op->buffer, size, options, guarded_record, op)
                     : ucomm_get(remote, 0, op->buffer, size, options, guarded_record, op));
}

void guarded_access_in_pieces(guarded *op, bool is_put, ucomm_remote *remote, size_t size, uint32_t timeout_ms)
{
    ucomm_batch *pieces;
    guarded_map(op, size);
    assert_ok(ucomm_batch_create_strided(size / (256 * KIB), 192 * KIB, 256 * KIB, 256 * KIB, &pieces));
    const ucomm_op_options *options = OP(.timeout_ms = timeout_ms, .id = &op->id);
    assert_ok(is_put ? ucomm_put_batch(remote, 0, op->buffer, size, pieces, options, guarded_record, op)
                     : ucomm_get_batch(remote, 0, op->buffer, size, pieces, options, guarded_record, op));
    assert_ok(ucomm_batch_destroy(pieces));
}

void run_alone(pair *side)
{
    for (size_t turns = 0; turns < 100; turns++) {
        assert_ok(ucomm_worker_progress(side->loop.worker));
    }
}

void make_tcp_hold_fragments(void)
{
    setenv("UCX_TCP_SNDBUF", "16k", 1);
    setenv("UCX_TCP_RCVBUF", "16k", 1);
}

bool is_all(const void *data, size_t size, uint8_t byte)
{
    const uint8_t *bytes = data;
    return size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}
