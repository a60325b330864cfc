#include "drive.h"

#include <errno.h>
#include <poll.h>

enum {
    TAG_NEVER_SENT = TAG_FAILURE + 1
};

typedef struct player {
    session *run;
    ucomm_waiter *waiter;
    struct pollfd watched;
    uint64_t awaited; /* The number of the message that the poll loop waits for. */
    bool has_arrived;
} player;

/* Returns the result of the operation that was given the waiter, or fails the session and returns NULL. */
static const ucomm_result *wait_for_result(player *self)
{
    const ucomm_result *result = NULL;
    if (!self->run->problem[0]) {
        int status = ucomm_wait(self->waiter, 0, &result);
        session_call_ok(self->run, result ? UCOMM_OK : status);
    }
    return result;
}

static bool send_and_wait(player *self, uint64_t number)
{
    session_send(self->run, &self->run->buffers[0], number, ucomm_waiter_callback, self->waiter);
    const ucomm_result *result = wait_for_result(self);
    return result && session_result_ok(self->run, result);
}

static bool receive_and_wait(player *self, uint64_t number)
{
    session_recv(self->run, &self->run->buffers[1], ucomm_waiter_callback, self->waiter);
    const ucomm_result *result = wait_for_result(self);
    return result && session_received(self->run, result, &self->run->buffers[1], number);
}

static bool send_and_go_on(player *self, uint64_t number)
{
    session_send(self->run, &self->run->buffers[0], number, session_on_result, self->run);
    return !self->run->problem[0];
}

static void on_arrival(const ucomm_result *result, void *arg)
{
    player *self = arg;
    self->has_arrived = session_received(self->run, result, &self->run->buffers[1], self->awaited);
}

/* As in a coroutine runtime, the callback only takes note. The program goes on once the loop has control again. */
static bool receive_in_poll_loop(player *self, uint64_t number)
{
    session *run = self->run;
    self->awaited = number;
    self->has_arrived = false;
    session_recv(run, &run->buffers[1], on_arrival, self);
    while (!self->has_arrived && !run->problem[0]) {
        if (poll(&self->watched, 1, -1) < 0 && errno != EINTR) {
            session_fail(run, "poll failed on the worker's descriptor");
        }
        session_call_ok(run, ucomm_worker_progress(run->worker));
    }
    return !run->problem[0];
}

void drive_ping_pong(session *run, bool is_client)
{
    bool waits = run->drive == DRIVE_WAIT;
    bool (*send)(player *, uint64_t) = waits ? send_and_wait : send_and_go_on;
    bool (*receive)(player *, uint64_t) = waits ? receive_and_wait : receive_in_poll_loop;
    player self = {.run = run, .watched = {.fd = ucomm_worker_fd(run->worker), .events = POLLIN}};
    if (!session_call_ok(run, ucomm_waiter_create(run->worker, &self.waiter))) {
        return;
    }
    /* A real program has more pending than one receive. A worker with nothing pending could take a short cut. */
    ucomm_op_id standing = 0;
    ucomm_op_options other = {.struct_size = sizeof other, .tag = TAG_NEVER_SENT, .id = &standing};
    bool ok = session_call_ok(run, ucomm_recv(run->peer, NULL, 0, &other, NULL, NULL));
    session_start_clock(run);
    for (uint64_t ping = 0; ok && ping < 2 * run->iterations; ping += 2) {
        ok = is_client ? send(&self, ping) && receive(&self, ping + 1) : receive(&self, ping) && send(&self, ping + 1);
    }
    session_stop_clock(run, 0);
    ucomm_cancel(run->worker, standing);
    session_wait(run);
    ucomm_waiter_destroy(self.waiter);
}
