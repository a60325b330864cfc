#include "errand.h"

#include <poll.h>
#include <stdalign.h>

typedef struct order {
    uintptr_t task;
    size_t size;
    size_t is_dismissal;
} order;

// The wait lasts for as long as the test runs, which CTest limits. Returns false for a dismissal.
static bool hear_order(pair *p, order *next)
{
    poll(&(struct pollfd){.fd = p->peer.channel, .events = POLLIN}, 1, 3600 * 1000);
    process_hear(&p->peer, next, sizeof *next);
    return !next->is_dismissal;
}

void errand_peer(pair *p)
{
    alignas(max_align_t) char data[ERRAND_DATA_MAX];
    order next;
    while (hear_order(p, &next)) {
        if (next.size > 0) {
            process_hear(&p->peer, data, next.size);
        }
        ((errand *)process_function_at(next.task))(p, data);
        process_tell(&p->peer, next.size > 0 ? data : "", next.size > 0 ? next.size : 1);
    }
}

void run_errand(pair *p, errand *task, void *data, size_t size)
{
    char token;
    assert_true(size <= ERRAND_DATA_MAX);
    process_tell(&p->peer, &(order){.task = process_offset_of((any_function)task), .size = size}, sizeof(order));
    if (size > 0) {
        process_tell(&p->peer, data, size);
    }
    process_hear(&p->peer, size > 0 ? data : &token, size > 0 ? size : 1);
}

void dismiss_peer(pair *p)
{
    process_tell(&p->peer, &(order){.is_dismissal = true}, sizeof(order));
    assert_int_equal(process_wait(&p->peer), 0);
}

void take_turn(pair *p, void *data)
{
    (void)data;
    assert_ok(ucomm_worker_progress(p->loop.worker));
}

void check_await_in_turns(place at, pair *p, const outcome *result, int expected)
{
    for (double deadline = now_ms() + PATIENCE_MS; result->calls == 0 && now_ms() < deadline;) {
        run_errand(p, take_turn, NULL, 0);
        take_turn(p, NULL);
    }
    check_ended(at, result, expected);
}

bool wants_ipc(const setup *given)
{
    return given->endpoint.links == 0;
}

void choose_device_path(const setup *given)
{
    if (!wants_ipc(given)) {
        setenv("UCX_TLS", "^cuda_ipc", 1);
    }
}
