// A child that is forked from a callback on the progress thread has that thread alone.
#include "threads.h"

#define SENDS 3

typedef struct forking {
    ucomm_endpoint *endpoint;
    process child;
    atomic_size_t calls;
} forking;

enum {
    THREAD_ENDED = 10,
    SEND_WAS_TAKEN,
    CALLED_AGAIN
};

// Before the exit handlers, where a sanitizer would take all that the parent's other threads hold for leaks.
static void exit_with_thread(void *unused)
{
    (void)unused;
    _exit(THREAD_ENDED);
}

static void be_child(ucomm_endpoint *endpoint)
{
    pthread_key_t key;
    if (pthread_key_create(&key, exit_with_thread) == 0) {
        pthread_setspecific(key, endpoint);
    }
    if (ucomm_send(endpoint, "", 1, NULL, NULL, NULL) != UCOMM_E_STATE) {
        _exit(SEND_WAS_TAKEN);
    }
}

static void fork_at_first(const ucomm_result *result, void *arg)
{
    forking *state = arg;
    if (state->calls == 0) {
        state->child.pid = fork();
        if (state->child.pid == 0) {
            be_child(result->endpoint);
        }
    } else if (state->child.pid == 0) {
        _exit(CALLED_AGAIN);
    }
    state->calls++;
}

static void start_sends(void *arg)
{
    forking *state = arg;
    for (int i = 0; i < SENDS; i++) {
        assert_ok(ucomm_send(state->endpoint, "", 1, OP(.tag = 1), fork_at_first, state));
    }
}

static void the_child_ends_with_the_callback_and_the_parent_goes_on(const setup *given)
{
    pair p;
    pair_open_idle(&p, given);
    forking state = {.endpoint = p.near, .child.channel = -1};
    assert_ok(ucomm_worker_start_thread(p.loop.worker));
    assert_invoked(p.loop.worker, start_sends, &state);
    assert_true(reaches(&state.calls, SENDS));
    assert_int_equal(process_wait(&state.child), THREAD_ENDED);

    assert_ok(ucomm_worker_stop_thread(p.loop.worker, 0));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    assert_transfer(&p.loop, p.far, p.near, LARGE_SIZE);
    pair_close(&p);
    assert_int_equal(state.calls, SENDS);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_child_ends_with_the_callback_and_the_parent_goes_on, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
