// Contexts, workers, listeners and endpoints are made and destroyed again and again, on any thread.
#include "support/support.h"

#include <ucp/api/ucp.h>

static void versions_need_no_context(const setup *given)
{
    (void)given;
    char expected[32];
    snprintf(expected, sizeof expected, "%d.%d.%d", UCOMM_VERSION_MAJOR, UCOMM_VERSION_MINOR, UCOMM_VERSION_PATCH);
    size_t fds = count_fds();
    assert_string_equal(ucomm_version(), expected);
    uint32_t number = ucomm_version_number();
    snprintf(expected, sizeof expected, "%u.%u.%u", number / 10000, number / 100 % 100, number % 100);
    assert_string_equal(ucomm_version(), expected);
    assert_string_equal(ucomm_ucx_version(), ucp_get_version_string());
    assert_int_equal(count_fds(), fds);
}

static void each_status_has_words_of_its_own(const setup *given)
{
    (void)given;
    for (int status = UCOMM_E_REVOKED; status <= UCOMM_OK; status++) {
        assert_true(strlen(ucomm_strerror(status)) > 0);
        for (int other = status + 1; other <= UCOMM_OK + 1; other++) {
            assert_string_not_equal(ucomm_strerror(status), ucomm_strerror(other));
        }
    }
    assert_contains(ucomm_strerror(INT32_MIN), "unknown");
    assert_contains(ucomm_strerror(INT32_MAX), "unknown");
}

static void everything_can_be_made_again_and_again(const setup *given)
{
    size_t fds = 0;
    size_t segments = 0;
    for (int round = 0; round < 4; round++) {
        pair p;
        pair_open(&p, given);
        assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
        pair_close(&p);
        if (round == 0) {
            fds = count_fds();
            segments = count_shared_segments();
        }
        assert_int_equal(count_fds(), fds);
        assert_int_equal(count_shared_segments(), segments);
    }
}

static void a_context_outlives_its_workers(const setup *given)
{
    ucomm_context *context;
    assert_ok(ucomm_context_create(NULL, &context));
    for (int round = 0; round < 3; round++) {
        pair p = {.setup.endpoint.struct_size = sizeof p.setup.endpoint};
        loop_open(&p.loop, given->driver, context, 0);
        assert_fails(ucomm_context_destroy(context), UCOMM_E_BUSY, "worker");
        pair_bind(&p, "127.0.0.1:0", NULL);
        pair_connect(&p);
        assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
        pair_close(&p);
    }
    assert_ok(ucomm_context_destroy(context));
}

static ucomm_context *shared_context;

static void *connect_and_transfer(void *arg)
{
    pair *p = arg;
    loop_open(&p->loop, DRIVER_EPOLL, shared_context, 0);
    pair_bind(p, "127.0.0.1:0", NULL);
    for (int round = 0; round < 3; round++) {
        pair_connect(p);
        assert_transfer(&p->loop, p->near, p->far, LARGE_SIZE);
    }
    return NULL;
}

// In a process of its own, where an assertion may fail on any thread.
static void share_a_context(process *parent)
{
    pair pairs[4] = {0};
    pthread_t threads[COUNT(pairs)];
    ucomm_endpoint_options endpoint;
    process_hear(parent, &endpoint, sizeof endpoint);
    endpoint.struct_size = sizeof endpoint;
    assert_ok(ucomm_context_create(NULL, &shared_context));
    for (size_t i = 0; i < COUNT(pairs); i++) {
        pairs[i].setup.endpoint = endpoint;
        assert_int_equal(pthread_create(&threads[i], NULL, connect_and_transfer, &pairs[i]), 0);
    }
    for (size_t i = 0; i < COUNT(pairs); i++) {
        pthread_join(threads[i], NULL);
        // A worker may move to another thread.
        assert_transfer(&pairs[i].loop, pairs[i].far, pairs[i].near, LARGE_SIZE);
        pair_close(&pairs[i]);
    }
    assert_ok(ucomm_context_destroy(shared_context));
}

static void threads_share_a_context(const setup *given)
{
    process child;
    process_start(&child, share_a_context);
    process_tell(&child, &given->endpoint, sizeof given->endpoint);
    assert_int_equal(process_wait(&child), 0);
}

static void an_endpoint_carries_a_user_pointer(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_null(ucomm_endpoint_user_data(p.near));
    assert_ok(ucomm_endpoint_set_user_data(p.near, &p));
    assert_ptr_equal(ucomm_endpoint_user_data(p.near), &p);
    assert_null(ucomm_endpoint_user_data(p.far));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(versions_need_no_context, ONCE),
        TEST(each_status_has_words_of_its_own, ONCE),
        TEST(everything_can_be_made_again_and_again, EACH_LINK | EACH_DRIVER),
        TEST(a_context_outlives_its_workers, ONCE),
        TEST(threads_share_a_context, EACH_LINK),
        TEST(an_endpoint_carries_a_user_pointer, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
