#include "faults.h"

#include "rma/site.h"

#include <sys/mman.h>

#define REGION_SIZE (256 * KIB)

static void start_transfer(guarded *op, ucomm_endpoint *endpoint, bool sends)
{
    guarded_map(op, cell_limits_memlock() ? BULK_SIZE : HUGE_SIZE); // Under the limit it goes as fragments.
    for (size_t at = 0; sends && at < op->size; at += 4 * KIB) {
        op->buffer[at] = 1;
    }
    assert_ok(sends ? ucomm_send(endpoint, op->buffer, op->size, OP(.tag = TAG_HELD), guarded_record, op)
                    : ucomm_recv(endpoint, op->buffer, op->size, OP(.tag = TAG_HELD), guarded_record, op));
}

static size_t take_part_in_a_transfer(member *self, const order *given)
{
    guarded op;
    bool sends = given->number;
    bool closes;
    start_transfer(&op, given->endpoint, sends);
    await_true(&self->pair.loop, sends || guarded_has_begun(&op));
    process_meet(&self->pair.peer, sends ? &self->pair.loop : NULL);
    process_meet(&self->pair.peer, NULL);
    process_hear(&self->pair.peer, &closes, sizeof closes);
    if (closes) {
        close_by_force(self, given);
    }
    transfer_end(&op, self, closes ? UCOMM_E_CANCELED : UCOMM_E_PEER_LOST);
    return 0;
}

void transfer_begin(guarded *op, member *hub, node *n, ucomm_endpoint *endpoint, bool hub_sends)
{
    node_order(n, take_part_in_a_transfer, (order){.endpoint = endpoint, .number = !hub_sends});
    start_transfer(op, endpoint, hub_sends);
    await_true(&hub->pair.loop, hub_sends || guarded_has_begun(op));
    process_meet(&n->process, hub_sends ? &hub->pair.loop : NULL);
    process_meet(&n->process, NULL);
    assert_pending(&op->result);
}

void transfer_resume(member *hub, node *n, bool closes)
{
    process_tell(&n->process, &closes, sizeof closes);
    node_result(n, hub);
}

// With several rails the pages do not arrive in order.
static size_t count_marked_pages(const guarded *op)
{
    size_t count = 0;
    for (size_t at = 0; at < op->size; at += 4 * KIB) {
        count += ((const volatile char *)op->buffer)[at] == 1;
    }
    return count;
}

// An adapter writes past page protection, so the pages are looked at too.
void transfer_end(guarded *op, member *hub, int expected)
{
    await(&hub->pair.loop, &op->result, expected);
    assert_int_equal(mprotect(op->buffer, op->size, PROT_READ), 0);
    size_t arrived = count_marked_pages(op);
    loop_run_for(&hub->pair.loop, 100);
    assert_int_equal(count_marked_pages(op), arrived);
    guarded_free(op);
}

static size_t put_before_and_after_a_pause(member *self, const order *given)
{
    static uint8_t ones[REGION_SIZE];
    outcome ended;
    ucomm_remote *remote;
    memset(ones, 1, sizeof ones);
    assert_ok(ucomm_remote_import(given->endpoint, given->key, UCOMM_KEY_SIZE, NULL, record, fresh(&ended), &remote));
    await(&self->pair.loop, &ended, UCOMM_OK);
    assert_int_equal(ucomm_remote_direct(remote), UCOMM_DIRECT_HOST);
    start_put(remote, 0, ones, sizeof ones, NULL, &ended);
    await(&self->pair.loop, &ended, UCOMM_OK);

    process_meet(&self->pair.peer, NULL);
    process_meet(&self->pair.peer, NULL);
    outcome short_put;
    start_put(remote, 0, ones, 8, NULL, &short_put);
    start_put(remote, 0, ones, sizeof ones, NULL, &ended);
    await_count(&self->pair.loop, &short_put.calls, 1);
    await_count(&self->pair.loop, &ended.calls, 1);
    assert_true(short_put.status == UCOMM_E_REVOKED || short_put.status == UCOMM_E_PEER_LOST);
    assert_true(ended.status == UCOMM_E_REVOKED || ended.status == UCOMM_E_PEER_LOST);
    return 0;
}

void cut_off_by_a_revoke(member *hub, node *n, ucomm_endpoint *endpoint)
{
    static uint8_t bytes[REGION_SIZE];
    ucomm_region *region;
    outcome revoked;
    outcome over;
    order given = {.endpoint = endpoint};
    assert_ok(ucomm_region_register(hub->pair.loop.worker, bytes, sizeof bytes, ALL_RIGHTS,
                                    OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
    assert_ok(ucomm_region_export(region, given.key));
    watch_close(endpoint, &over);
    node_order(n, put_before_and_after_a_pause, given);
    process_meet(&n->process, &hub->pair.loop);
    assert_true(is_all(bytes, sizeof bytes, 1));

    start_revoke(region, given.key, OP(.timeout_ms = 100), &revoked);
    await(&hub->pair.loop, &revoked, UCOMM_OK);
    memset(bytes, 2, sizeof bytes);
    process_meet(&n->process, NULL);
    node_result(n, hub);
    await(&hub->pair.loop, &over, UCOMM_E_PEER_LOST);
    assert_true(is_all(bytes, sizeof bytes, 2));
    assert_ok(ucomm_region_destroy(region));
    member_drop(hub, endpoint, 0);
}

size_t abandon_a_connect(member *self, const order *given)
{
    outcome connected;
    assert_between(given->number, 0, HANDSHAKE_TURNS_MAX);
    ucomm_endpoint *endpoint = member_begin_handshake(self, given->address, given->number, &connected);
    bool got_through = connected.calls != 0;
    assert_status(member_drop(self, endpoint, UCOMM_CLOSE_FORCE), UCOMM_E_CANCELED);
    assert_int_equal(connected.calls, 1);
    return got_through;
}
