#include "supplier.h"

void supplier_peer(pair *p)
{
    buffer slots[SUPPLIER_SLOTS] = {0};
    uint64_t seeds[SUPPLIER_SLOTS] = {0};
    for (;;) {
        wish next;
        outcome step;
        start_recv(p->near, &next, sizeof next, NULL, &step);
        await_count(&p->loop, &step.calls, 1);
        if (step.status != UCOMM_OK) {
            break;
        }
        buffer *slot = &slots[next.slot];
        if (slot->data == NULL || seeds[next.slot] != next.seed) {
            buffer_free(slot);
            *slot = buffer_filled(DEVICE, next.size, next.seed);
            seeds[next.slot] = next.seed;
        }
        start_send(p->near, slot->data, slot->size, NULL, &step);
        await(&p->loop, &step, UCOMM_OK);
    }
    for (size_t i = 0; i < COUNT(slots); i++) {
        buffer_free(&slots[i]);
    }
}

bool receive_supply(pair *p, size_t slot, uint64_t seed, const buffer *target)
{
    const wish next = {slot, target->size, seed};
    outcome told;
    outcome received;
    ucomm_counters before = counters_of(p->near);
    start_send(p->near, &next, sizeof next, NULL, &told);
    start_recv(p->near, target->data, target->size, NULL, &received);
    await(&p->loop, &told, UCOMM_OK);
    await(&p->loop, &received, UCOMM_OK);
    uint64_t direct = counters_of(p->near).bytes_direct - before.bytes_direct;
    uint64_t staged = counters_of(p->near).bytes_staged - before.bytes_staged;
    assert_int_equal(direct > 0 ? direct : staged, target->size);
    assert_int_equal(direct + staged, target->size);
    return direct > 0;
}
