// A program that has started no thread may change its environment between two calls of the library.
#include "support/support.h"

#include <sys/mman.h>

// setenv frees the old array. Here the array is one that crashes whoever reads it.
OWN_PROCESS_TEST(the_thread_that_makes_a_link_does_not_read_it)
{
    char **unreadable = mmap(NULL, sizeof *unreadable, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char **real = environ;
    pair p;
    outcome connected;
    pair_listen(&p, &(setup){.endpoint.links = UCOMM_LINK_SHARED_MEMORY, .spin_us = UCOMM_SPIN_NONE});
    ucomm_endpoint *endpoint = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected);
    for (double deadline = now_ms() + PATIENCE_MS; connected.calls == 0;) {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(p.loop.worker));
        environ = unreadable;
        loop_has_work(&p.loop);
        environ = real;
    }
    assert_non_null(ucomm_endpoint_ucp_ep(endpoint));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(the_thread_that_makes_a_link_does_not_read_it, ONCE)};
    return RUN_TESTS(tests, argc, argv);
}
