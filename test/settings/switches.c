// Dask's switches on host memory. test/rdma and cuda.c show the same rows with an RDMA device and with a GPU.
#include "support/settings.h"
#include "support/support.h"

static void each_row_sets_its_keys_and_keeps_shared_memory(const setup *given)
{
    const struct {
        const ucomm_context_options *options;
        const char *transports;
        const char *priority;
    } rows[] = {
        {WITH({"tcp", "true"}), "tcp,sm", "tcp"},
        {WITH({"infiniband", "true"}), "rc,tcp,sm", "tcp"},
        {WITH({"nvlink", "true"}), "tcp,cuda_copy,cuda_ipc,sm", "tcp"},
        {WITH({"infiniband", "true"}, {"rdmacm", "true"}, {"cuda_copy", "true"}), "rc,tcp,cuda_copy,sm", "rdmacm"},
        {WITH({"infiniband", "true"}, {"nvlink", "true"}), "rc,tcp,cuda_copy,cuda_ipc,sm", "tcp"},
        {WITH({"infiniband", "true"}, {"tcp", "false"}), "rc,tcp,sm", "tcp"},
        {WITH({"tcp", "true"}, {"cuda-copy", "true"}, {"rdmacm", "true"}), "tcp,cuda_copy,sm", "rdmacm"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        pair_open_with(&p, given, rows[i].options);
        assert_setting(settings_of(&p), "TLS", rows[i].transports, "switches");
        assert_setting(settings_of(&p), "SOCKADDR_TLS_PRIORITY", rows[i].priority, "switches");
        assert_null(strstr(ucomm_context_transports(p.context), "self/"));
        assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SHARED_MEMORY);
        assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);

        p.setup.endpoint.links = UCOMM_LINK_TCP;
        pair_connect(&p);
        assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
        pair_close(&p);
    }
}

static void without_a_main_switch_nothing_is_set_and_that_is_said(const setup *given)
{
    (void)given;
    const ucomm_context_options rows[] = {
        *WITH({"rdmacm", "true"}),
        *WITH({"cuda-copy", "true"}),
        *WITH({"tcp", "false"}),
        *WITH({"nvlink", "false"}, {"tcp", "false"}, {"infiniband", "false"}),
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        ucomm_context *context;
        log_book_open(UCOMM_LOG_WARNING);
        assert_ok(ucomm_context_create(&rows[i], &context));
        const ucomm_settings *settings = ucomm_context_settings(context);
        assert_setting(settings, "TLS", "all", "default");
        assert_string_equal(ucomm_settings_find(settings, "SOCKADDR_TLS_PRIORITY")->origin, "default");
        assert_contains(ucomm_context_transports(context), "self/");
        assert_contains(ucomm_settings_find(settings, rows[i].settings[0].key)->note, "no effect");
        assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "no effect"), rows[i].setting_count);
        log_book_close();
        assert_ok(ucomm_context_destroy(context));
    }
}

static void a_switch_that_is_false_leaves_just_that_out(const setup *given)
{
    const struct {
        const ucomm_context_options *options;
        const char *transports;
    } rows[] = {
        {WITH({"nvlink", "false"}), "^cuda_ipc"},
        {WITH({"infiniband", "false"}), "^ib"},
        {WITH({"infiniband", "false"}, {"nvlink", "false"}), "^ib,cuda_ipc"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        pair_open_with(&p, given, rows[i].options);
        assert_setting(settings_of(&p), "TLS", rows[i].transports, "switches");
        assert_contains(ucomm_context_transports(p.context), "tcp/lo");
        assert_int_equal(ucomm_endpoint_link(p.near), UCOMM_LINK_SHARED_MEMORY);
        pair_close(&p);
    }
}

static void a_switch_that_is_overridden_says_so(const setup *given)
{
    (void)given;
    ucomm_settings *settings;
    assert_ok(ucomm_settings_create(
        WITH({"infiniband", "true"}, {"rdmacm", "true"}, {"tls", "sm"}, {"sockaddr-tls-priority", "tcp"}), &settings));
    assert_contains(assert_setting(settings, "infiniband", "true", "options"), "TLS");
    assert_contains(assert_setting(settings, "rdmacm", "true", "options"), "SOCKADDR_TLS_PRIORITY");
    assert_setting(settings, "SOCKADDR_TLS_PRIORITY", "tcp", "options");
    ucomm_settings_destroy(settings);
}

static void reuse_endpoints_shares_one_connection(const setup *given)
{
    for (int reuses = 0; reuses < 2; reuses++) {
        pair p;
        pair_open_with(&p, given, WITH({"reuse-endpoints", reuses ? "true" : "false"}));
        ucomm_endpoint *first = p.near;
        size_t descriptors = count_fds();
        pair_connect(&p);
        assert_int_equal(count_fds() == descriptors, reuses);
        assert_int_equal(strcmp(ucomm_endpoint_local_address(first), ucomm_endpoint_local_address(p.near)) == 0,
                         reuses);
        assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
        pair_close(&p);
    }
}

static void without_cuda_the_switches_that_need_it_fail(const setup *given)
{
    (void)given;
    ucomm_context *context;
    const char *reason;
    assert_ok(ucomm_context_create(NULL, &context));
    int support = ucomm_context_cuda_support(context, &reason);
    assert_ok(ucomm_context_destroy(context));
    if (support != 0) {
        skip_because("this host has a CUDA driver");
    }
    assert_contains(reason, "CUDA");
    assert_fails(ucomm_context_create(WITH({"create-cuda-context", "true"}), &context), UCOMM_E_UNSUPPORTED,
                 "create-cuda-context");
    assert_contains(ucomm_last_error(), reason);
    assert_fails(ucomm_context_create(WITH({"pool-size", "1M"}), &context), UCOMM_E_UNSUPPORTED, "pool-size");
}

static void nearest_needs_a_device(const setup *given)
{
    (void)given;
    ucomm_context *context;
    assert_fails(ucomm_context_create(WITH({"net-devices", "nearest"}), &context), UCOMM_E_INVALID, "nearest & GPU");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(each_row_sets_its_keys_and_keeps_shared_memory, NEEDS_TCP),
        TEST(without_a_main_switch_nothing_is_set_and_that_is_said, ONCE),
        TEST(a_switch_that_is_false_leaves_just_that_out, ONCE),
        TEST(a_switch_that_is_overridden_says_so, ONCE),
        TEST(reuse_endpoints_shares_one_connection, ONCE),
        TEST(without_cuda_the_switches_that_need_it_fail, ONCE),
        TEST(nearest_needs_a_device, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
