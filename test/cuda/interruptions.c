// Device messages that are ended in mid-transfer, staged and by CUDA IPC. Built for the test double, and for a real
// GPU.
#include "duet.h"
#include "support/mock_clock.h"

// It does not pass by itself: the test moves the clock.
#define TIMEOUT_MS (3 * PATIENCE_MS)

typedef void scene(duet *d, who sender, stage midway);

static stage first_stage(const setup *given)
{
    return wants_ipc(given) ? HANDLES_SENT : PARTLY_STAGED;
}

// Plays every stage in both roles, on one connection, which must carry a whole message after each.
static void play_on_one_connection(const setup *given, scene *play)
{
    duet d;
    setup patient = *given;
    patient.endpoint.partition_timeout_ms = UCOMM_TIMEOUT_NONE; // A jump of the clock would look like a partition.
    duet_open(&d, &patient);
    for (stage midway = first_stage(given); midway <= (wants_ipc(given) ? COPY_ENDED : PARTLY_STAGED); midway++) {
        for (who sender = SELF; sender <= PEER; sender++) {
            play(&d, sender, midway);
            duet_assert_transfer(&d, sender);
        }
    }
    duet_close(&d);
}

// The scene starts in mid-transfer.
static void play_on_new_connections(const setup *given, void (*play)(duet *d))
{
    for (stage midway = first_stage(given); midway <= (wants_ipc(given) ? COPY_STARTED : PARTLY_STAGED); midway++) {
        for (who sender = SELF; sender <= PEER; sender++) {
            duet d;
            duet_open(&d, given);
            duet_start(&d, sender, NULL);
            duet_run_until(&d, midway);
            play(&d);
            duet_close(&d);
        }
    }
}

// A sender's buffer is overwritten before the receiver has another turn.
static void assert_gave_up_alone(duet *d, int status)
{
    assert_status(duet_await_alone(d), status);
    if (d->sender == SELF) {
        assert_status(duet_await(d, PEER), UCOMM_E_CANCELED);
    } else {
        duet_receive_again(d);
        assert_ok(duet_await(d, SELF));
        assert_ok(duet_await(d, PEER));
    }
}

static void cancel(duet *d, who sender, stage midway)
{
    duet_start(d, sender, NULL);
    duet_run_until(d, midway);
    assert_ok(ucomm_cancel(d->pair.loop.worker, duet_id()));
    assert_gave_up_alone(d, UCOMM_E_CANCELED);
}

static void a_cancel_ends_one_operation(const setup *given)
{
    play_on_one_connection(given, cancel);
}

static void time_out(duet *d, who sender, stage midway)
{
    duet_start(d, sender, OP(.timeout_ms = TIMEOUT_MS));
    duet_run_until(d, midway);
    mock_clock_advance(MS(TIMEOUT_MS));
    assert_gave_up_alone(d, UCOMM_E_TIMEOUT);
}

static void a_timeout_ends_one_operation(const setup *given)
{
    play_on_one_connection(given, time_out);
}

// The receiver has the old allocation mapped in the first round of each stage, and has yet to map it in the second.
static void the_buffer_of_a_canceled_send_can_be_freed_at_once(const setup *given)
{
    duet d;
    duet_open(&d, given);
    for (stage midway = HANDLES_SENT; midway <= COPY_ENDED; midway++) {
        for (size_t round = 0; round < 2; round++) {
            duet_start(&d, SELF, NULL);
            duet_run_until(&d, midway);
            assert_ok(ucomm_cancel(d.pair.loop.worker, duet_id()));
            assert_status(duet_await_alone(&d), UCOMM_E_CANCELED);
            duet_replace_buffer();
            assert_status(duet_await(&d, PEER), UCOMM_E_CANCELED);
        }
        duet_assert_transfer(&d, SELF);
    }
    duet_close(&d);
}

static void close_in_good_order(duet *d)
{
    outcome closed;
    start_close(d->pair.near, NULL, &closed);
    assert_ok(duet_await(d, SELF));
    assert_ok(duet_await(d, PEER));
    await_in_turns(&d->pair, &closed, UCOMM_OK);
    assert_true(closed.order > duet_outcome()->order);
}

static void a_close_lets_the_message_finish(const setup *given)
{
    play_on_new_connections(given, close_in_good_order);
}

static void close_by_force(duet *d)
{
    outcome closed;
    start_close(d->pair.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    assert_status(duet_await_alone(d), UCOMM_E_CANCELED);
    await(&d->pair.loop, &closed, UCOMM_E_CANCELED);
    assert_status(duet_await(d, PEER), UCOMM_E_PEER_LOST);
}

static void a_forced_close_ends_both_sides(const setup *given)
{
    play_on_new_connections(given, close_by_force);
}

static void destroy_the_worker(duet *d)
{
    duet_destroy_worker(d);
    assert_ended(duet_outcome(), UCOMM_E_CANCELED);
    assert_status(duet_await(d, PEER), UCOMM_E_PEER_LOST);
}

static void destroying_the_worker_ends_both_sides(const setup *given)
{
    play_on_new_connections(given, destroy_the_worker);
}

// The context has survived if the buffer can be overwritten and read, as the duet does.
static void kill_the_peer(duet *d)
{
    process_kill(&d->pair.peer);
    assert_status(duet_await_alone(d), UCOMM_E_PEER_LOST);
}

static void a_killed_peer_is_reported_and_spoils_no_context(const setup *given)
{
    play_on_new_connections(given, kill_the_peer);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        STAGED_AND_BY_IPC(a_cancel_ends_one_operation),
        STAGED_AND_BY_IPC(a_timeout_ends_one_operation),
        BY_IPC_ONLY(the_buffer_of_a_canceled_send_can_be_freed_at_once),
        STAGED_AND_BY_IPC(a_close_lets_the_message_finish),
        STAGED_AND_BY_IPC(a_forced_close_ends_both_sides),
        STAGED_AND_BY_IPC(destroying_the_worker_ends_both_sides),
        STAGED_AND_BY_IPC(a_killed_peer_is_reported_and_spoils_no_context),
    };
    return RUN_TESTS(tests, argc, argv);
}
