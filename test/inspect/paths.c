// The path that an endpoint's data takes, and UCX's handles. Those of device memory are in devices.c and
// ../cuda/direct.c.
#include "support/support.h"

#include <ucp/api/ucp.h>

static void there_is_a_path_only_while_the_connection_is_up(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome result;
    ucomm_endpoint *endpoint = start_connect(&p, ucomm_listener_address(p.listener), NULL, fresh(&result));
    assert_path(endpoint, UCOMM_MEMORY_HOST, UCOMM_PATH_NONE, "connection");
    assert_null(ucomm_endpoint_ucp_ep(endpoint));
    await(&p.loop, &result, UCOMM_OK);
    await_count(&p.loop, &p.accepted.count, 1);
    assert_path(endpoint, UCOMM_MEMORY_HOST, UCOMM_PATH_COPIED, "");

    watch_close(endpoint, &result);
    assert_ok(ucomm_endpoint_close(p.accepted.last, NULL, NULL, NULL));
    await(&p.loop, &result, UCOMM_E_CLOSED);
    assert_path(endpoint, UCOMM_MEMORY_HOST, UCOMM_PATH_NONE, "peer & closed");
    assert_null(ucomm_endpoint_ucp_ep(endpoint));
    assert_null(ucomm_endpoint_ucp_worker(endpoint));
    assert_null(ucomm_endpoint_ucp_context(endpoint));
    pair_close(&p);
}

static void ucx_knows_the_handles(const setup *given)
{
    pair p;
    pair_open(&p, given);
    if (given->endpoint.links == UCOMM_LINK_SOCKET || strstr(ucomm_endpoint_transports(p.near), "memfd") != NULL) {
        assert_null(ucomm_endpoint_ucp_ep(p.near));
        assert_null(ucomm_endpoint_ucp_worker(p.near));
        assert_null(ucomm_endpoint_ucp_context(p.near));
        pair_close(&p);
        return;
    }
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    ucp_context_print_info(ucomm_endpoint_ucp_context(p.near), stream);
    ucp_worker_print_info(ucomm_endpoint_ucp_worker(p.near), stream);
    ucp_ep_print_info(ucomm_endpoint_ucp_ep(p.near), stream);
    fclose(stream);
    assert_contains(text, "UCP context");
    assert_contains(text, "UCP worker");
    assert_contains(strstr(text, "UCP endpoint"), given->endpoint.links == UCOMM_LINK_TCP ? "tcp/lo" : "/memory");
    free(text);
    assert_ptr_not_equal(ucomm_endpoint_ucp_worker(p.near), ucomm_endpoint_ucp_worker(p.far));
    assert_ptr_equal(ucomm_endpoint_ucp_context(p.near), ucomm_endpoint_ucp_context(p.far));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

static void bad_arguments_are_named(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_fails(ucomm_endpoint_path(NULL, UCOMM_MEMORY_HOST, NULL), UCOMM_E_INVALID, "endpoint & NULL");
    assert_fails(ucomm_endpoint_path(p.near, UCOMM_MEMORY_AUTO, NULL), UCOMM_E_INVALID, "memory & 0");
    assert_path(ucomm_worker_any_endpoint(p.loop.worker), UCOMM_MEMORY_HOST, UCOMM_PATH_NONE, "connection");
    assert_null(ucomm_endpoint_ucp_ep(ucomm_worker_any_endpoint(p.loop.worker)));
    assert_null(ucomm_endpoint_ucp_ep(NULL));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(there_is_a_path_only_while_the_connection_is_up, EACH_LINK),
        TEST(ucx_knows_the_handles, EACH_LINK),
        TEST(bad_arguments_are_named, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
