// Bad input gets a status and a message that names the cause, and starts nothing.
#include "support/support.h"

#define assert_invalid(call, cause) assert_fails(call, UCOMM_E_INVALID, cause)

static tally callbacks;

static void close_without_callbacks(pair *p)
{
    pair_close(p);
    assert_int_equal(callbacks.calls, 0);
}

static void null_handles_are_refused(const setup *given)
{
    (void)given;
    ucomm_endpoint *endpoint;
    ucomm_listener *listener;
    plain_port port = plain_bind();
    assert_invalid(ucomm_endpoint_close(NULL, NULL, count_result, &callbacks), "endpoint");
    assert_invalid(ucomm_worker_run(NULL), "worker");
    assert_invalid(ucomm_endpoint_on_close(NULL, count_result, &callbacks), "endpoint");
    assert_invalid(ucomm_worker_fd(NULL), "worker");
    assert_invalid(ucomm_endpoint_set_user_data(NULL, NULL), "endpoint");
    assert_invalid(ucomm_worker_progress(NULL), "worker");
    assert_invalid(ucomm_send(NULL, "", 1, NULL, count_result, &callbacks), "endpoint");
    assert_invalid(ucomm_worker_post(NULL, free, NULL), "worker");
    assert_invalid(ucomm_recv(NULL, NULL, 0, NULL, count_result, &callbacks), "endpoint");
    assert_invalid(ucomm_cancel(NULL, 1), "worker");
    assert_invalid(ucomm_connect(NULL, port.address, NULL, count_result, &callbacks, &endpoint), "worker");
    assert_invalid(ucomm_listen(NULL, "127.0.0.1:0", NULL, record_arrival, NULL, &listener), "worker");
    close(port.fd);
}

static void null_handles_read_as_empty(const setup *given)
{
    (void)given;
    ucomm_worker_stop(NULL);
    assert_int_equal(ucomm_worker_is_active(NULL), 0);
    assert_int_equal(ucomm_listener_port(NULL), 0);
    assert_int_equal(ucomm_endpoint_link(NULL), 0);
    assert_int_equal(ucomm_endpoint_queued_bytes(NULL), 0);
    assert_null(ucomm_endpoint_user_data(NULL));
    assert_string_equal(ucomm_listener_address(NULL), "");
    assert_string_equal(ucomm_endpoint_local_address(NULL), "");
    assert_string_equal(ucomm_endpoint_peer_address(NULL), "");
    assert_string_equal(ucomm_endpoint_link_reason(NULL), "");
    assert_string_equal(ucomm_endpoint_transports(NULL), "");
}

static void null_arguments_are_refused(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_worker *worker = p.loop.worker;
    ucomm_endpoint *endpoint;
    ucomm_listener *listener;
    assert_invalid(ucomm_context_create(NULL, NULL), "context");
    assert_invalid(ucomm_worker_create(NULL, NULL, NULL), "worker");
    assert_invalid(ucomm_worker_post(worker, NULL, NULL), "function");
    assert_invalid(ucomm_host_address("lo", NULL, UCOMM_ADDRESS_MAX), "address");
    assert_invalid(ucomm_connect(worker, ucomm_listener_address(p.listener), NULL, count_result, &callbacks, NULL),
                   "endpoint");
    assert_invalid(ucomm_connect(worker, NULL, NULL, count_result, &callbacks, &endpoint), "address");
    assert_invalid(ucomm_listen(worker, "127.0.0.1:0", NULL, NULL, NULL, &listener), "accept");
    assert_invalid(ucomm_listen(worker, NULL, NULL, record_arrival, NULL, &listener), "address");
    assert_invalid(ucomm_listen(worker, "127.0.0.1:0", NULL, record_arrival, NULL, NULL), "listener");
    assert_invalid(ucomm_send(p.near, NULL, 1, NULL, count_result, &callbacks), "buffer");
    assert_invalid(ucomm_endpoint_on_close(p.near, NULL, NULL), "callback");
    assert_invalid(ucomm_recv(p.near, NULL, 1, NULL, count_result, &callbacks), "buffer");
    close_without_callbacks(&p);
}

static void assert_address_refused(pair *p, const char *address, const char *cause)
{
    ucomm_endpoint *endpoint;
    ucomm_listener *listener;
    assert_invalid(ucomm_connect(p->loop.worker, address, NULL, count_result, &callbacks, &endpoint), cause);
    assert_invalid(ucomm_listen(p->loop.worker, address, NULL, record_arrival, NULL, &listener), cause);
}

static void malformed_addresses_are_refused(const setup *given)
{
    // Each is built around a port of the test's own, which is where a lax parser would connect.
    static const struct {
        const char *before;
        int port_offset;
        const char *after;
        const char *cause;
    } rows[] = {
        {"127.0.0.1:", 65536, "", "65535"},
        {"127.0.0.1:", -65536, "", "port"},
        {"127.0.0.1:", 0, "x", "port"},
        {"127.0.0.1:", 0, ".5", "port"},
        {"127.0.0.1:", 0, " 1", "port"},
        {"127.0.0.1:", 0, "%s%n", "%s%n"},
        {"127.0.0.1 ", 0, "", "port"},
        {"", 0, "", "port"},
        {"::1:", 0, "", "["},
        {"[::1:", 0, "", "bracket"},
        {"[::1]", 0, "", "port"},
        {"[127.0.0.1]:", 0, "", "IPv6"},
        {"[::1%nowhere0]:", 0, "", "interface"},
        {"127.1:", 0, "", "IPv4"},
        {"0177.0.0.1:", 0, "", "zeros"},
        {"local host:", 0, "", "spaces"},
        {"tcp://127.0.0.1:", 0, "", "tcp://"},
    };
    pair p;
    pair_prepare(&p, given);
    plain_port port = plain_bind();
    char address[2000];
    for (size_t i = 0; i < COUNT(rows); i++) {
        snprintf(address, sizeof address, "%s%d%s", rows[i].before, port.number + rows[i].port_offset, rows[i].after);
        assert_address_refused(&p, address, rows[i].cause);
    }
    snprintf(address, sizeof address, "127.0.0.1:%llu", port.number + (1ULL << 32));
    assert_address_refused(&p, address, "65535");
    snprintf(address, sizeof address, "%01900dx:%d", 0, port.number);
    assert_address_refused(&p, address, "long");
    assert_address_refused(&p, "127.0.0.1:65536", "65535");
    assert_address_refused(&p, "127.0.0.1:", "port");
    assert_address_refused(&p, "127.0.0.1", "port");
    assert_address_refused(&p, "", "address");
    close_without_callbacks(&p);
    close(port.fd);
}

static void an_address_that_cannot_be_bound_is_refused(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    plain_port taken = plain_listen();
    ucomm_listener *listener;
    assert_fails(ucomm_listen(p.loop.worker, taken.address, NULL, record_arrival, NULL, &listener),
                 UCOMM_E_ADDRESS_IN_USE, taken.address);
    assert_invalid(ucomm_listen(p.loop.worker, "203.0.113.1:0", NULL, record_arrival, NULL, &listener), "203.0.113.1");
    assert_false(ucomm_worker_is_active(p.loop.worker));
    pair_close(&p);
    close(taken.fd);
}

static void ignore_line(int level, const char *line, void *arg)
{
    (void)level, (void)line, (void)arg;
}

static void bad_option_values_are_refused(const setup *given)
{
    static const struct {
        ucomm_endpoint_options options;
        const char *cause;
    } rows[] = {
        {{.links = 16}, "links"},
        {{.partition_timeout_ms = 2999}, "partition_timeout_ms"},
        {{.heartbeat_timeout_ms = 99}, "heartbeat_timeout_ms"},
        {{.max_frames = UCOMM_BUFFERS_MAX + 1}, "max_frames"},
    };
    pair p;
    pair_open(&p, given);
    const char *address = ucomm_listener_address(p.listener);
    ucomm_worker *worker;
    ucomm_endpoint *endpoint;
    ucomm_listener *listener;
    for (size_t i = 0; i < COUNT(rows); i++) {
        ucomm_endpoint_options options = rows[i].options;
        options.struct_size = sizeof options;
        assert_invalid(ucomm_connect(p.loop.worker, address, OPTIONS(connect, .endpoint = &options), count_result,
                                     &callbacks, &endpoint),
                       rows[i].cause);
        assert_invalid(ucomm_listen(p.loop.worker, "127.0.0.1:0", OPTIONS(listen, .endpoint = &options), record_arrival,
                                    NULL, &listener),
                       rows[i].cause);
    }
    assert_invalid(ucomm_connect(p.loop.worker, address, OPTIONS(connect, .flags = 1ULL << 40), count_result,
                                 &callbacks, &endpoint),
                   "flags");
    assert_invalid(ucomm_worker_create(NULL, OPTIONS(worker, .spin_us = -3), &worker), "spin_us");
    assert_invalid(ucomm_endpoint_close(p.near, OPTIONS(close, .flags = 2), count_result, &callbacks), "flags");
    assert_invalid(ucomm_send(p.near, "", 1, OP(.memory = 3), count_result, &callbacks), "memory");
    assert_invalid(ucomm_send(p.near, "", 1, OP(.flags = UCOMM_RECV_DISCARD), count_result, &callbacks), "flags");
    assert_invalid(ucomm_recv(p.near, NULL, 0, OP(.memory = 3), count_result, &callbacks), "memory");
    assert_invalid(ucomm_recv(p.near, NULL, 0, OP(.flags = 1 << 12), count_result, &callbacks), "flags");
    assert_invalid(ucomm_set_log_callback(UCOMM_LOG_INFO + 1, ignore_line, NULL), "level");
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    close_without_callbacks(&p);
}

static void *fail_differently(void *arg)
{
    ucomm_worker_run(NULL);
    return arg;
}

static void each_thread_has_its_own_last_error(const setup *given)
{
    (void)given;
    assert_invalid(ucomm_context_create(NULL, NULL), "context");
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fail_differently, NULL), 0);
    pthread_join(thread, NULL);
    assert_contains(ucomm_last_error(), "context");
}

static void a_null_handle_has_no_values(const setup *given)
{
    (void)given;
    assert_int_equal(ucomm_worker_is_active(NULL) | ucomm_remote_direct(NULL) | ucomm_context_cuda_support(NULL, NULL) |
                         ucomm_group_size(NULL) | ucomm_group_connections(NULL) | ucomm_group_backend(NULL),
                     0);
    assert_string_equal(ucomm_group_backend_reason(NULL), "");
    const void *const pointers[] = {ucomm_group_find(NULL, ""),      ucomm_settings_at(NULL, 0),
                                    ucomm_settings_find(NULL, ""),   ucomm_context_pool(NULL),
                                    ucomm_context_ucp(NULL, 0),      ucomm_topology_gpu(NULL, 0),
                                    ucomm_topology_adapter(NULL, 0), ucomm_endpoint_ucp_ep(NULL),
                                    ucomm_endpoint_ucp_worker(NULL), ucomm_endpoint_ucp_context(NULL)};
    for (size_t i = 0; i < COUNT(pointers); i++) {
        assert_null(pointers[i]);
    }
}

static void freeing_null_does_nothing(const setup *given)
{
    (void)given;
    assert_ok(ucomm_allocator_destroy(NULL));
    assert_ok(ucomm_batch_destroy(NULL));
    assert_ok(ucomm_context_destroy(NULL));
    assert_ok(ucomm_listener_close(NULL));
    assert_ok(ucomm_pending_free(NULL));
    assert_ok(ucomm_region_destroy(NULL));
    assert_ok(ucomm_remote_destroy(NULL));
    assert_ok(ucomm_settings_destroy(NULL));
    assert_ok(ucomm_topology_destroy(NULL));
    assert_ok(ucomm_waiter_destroy(NULL));
    assert_ok(ucomm_window_destroy(NULL));
    assert_ok(ucomm_worker_destroy(NULL));
}

static void the_word_behind_the_flags_is_reserved(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    char id[UCOMM_GROUP_ID_MAX];
    assert_invalid(ucomm_context_create(OPTIONS(context, .reserved = 1), &(ucomm_context *){NULL}), "reserved");
    assert_invalid(
        ucomm_listen(p.loop.worker, "127.0.0.1:0", OPTIONS(listen, .reserved = 1), record_arrival, NULL, &p.listener),
        "reserved");
    assert_invalid(ucomm_group_id_create(p.loop.worker, OPTIONS(group, .address = "127.0.0.1:0", .reserved = 1), NULL,
                                         NULL, id, sizeof id),
                   "reserved");
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(null_handles_are_refused, ONCE),
        TEST(null_handles_read_as_empty, ONCE),
        TEST(null_arguments_are_refused, ONCE),
        TEST(malformed_addresses_are_refused, ONCE),
        TEST(an_address_that_cannot_be_bound_is_refused, ONCE),
        TEST(bad_option_values_are_refused, ONCE),
        TEST(each_thread_has_its_own_last_error, ONCE),
        TEST(a_null_handle_has_no_values, ONCE),
        TEST(freeing_null_does_nothing, ONCE),
        TEST(the_word_behind_the_flags_is_reserved, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
