// UCX's own keys reach it, in whichever spelling this version wants.
#include "support/settings.h"
#include "support/support.h"

#include <netinet/in.h>
#include <sys/shm.h>
#include <ucp/api/ucp.h>

static bool has(const pair *p, const char *transport)
{
    return strstr(ucomm_context_transports(p->context), transport) != NULL;
}

static void limiting_the_transports_shows_in_the_active_list(const setup *given)
{
    static const struct {
        const char *list;
        bool has_tcp;
        bool has_posix;
        const char *used;
    } rows[] = {
        {"tcp", true, false, "tcp/lo"},
        {"posix", false, true, "posix/memory"},
        {"posix,tcp", true, true, "posix/memory"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        pair_open_with(&p, given, WITH({"TLS", rows[i].list}));
        assert_int_equal(has(&p, "tcp/lo"), rows[i].has_tcp);
        assert_int_equal(has(&p, "posix/memory"), rows[i].has_posix);
        assert_false(has(&p, "sysv"));
        assert_string_equal(ucomm_endpoint_transports(p.near), rows[i].used);
        pair_close(&p);
    }
}

static void a_list_that_cannot_work_here_is_explained(const setup *given)
{
    (void)given;
    ucomm_context *context;
    assert_fails(ucomm_context_create(WITH({"TLS", "ugni"}), &context), UCOMM_E_UNSUPPORTED, "TLS=ugni");
    assert_contains(ucomm_last_error(), "tcp/lo");
    assert_fails(ucomm_context_create(WITH({"TLS", "tcp"}, {"net-devices", "absent0"}), &context), UCOMM_E_UNSUPPORTED,
                 "NET_DEVICES=absent0");
    assert_contains(ucomm_last_error(), "tcp/lo");

    ucomm_settings *settings;
    assert_ok(ucomm_settings_create(WITH({"TLS", "ugni"}), &settings));
    assert_setting(settings, "TLS", "ugni", "options");
    ucomm_settings_destroy(settings);
}

// Only newer versions know negation. An older one would look for a device of that name, and use none.
static void leaving_a_device_out_works_or_is_refused(const setup *given)
{
    (void)given;
    ucomm_context *context;
    int status = ucomm_context_create(WITH({"net-devices", "^absent0"}), &context);
    if (status != UCOMM_OK) {
        assert_fails(status, UCOMM_E_INVALID, "UCX & ^");
        return;
    }
    assert_contains(ucomm_context_transports(context), "tcp/lo");
    assert_ok(ucomm_context_destroy(context));
}

static void devices_that_leave_no_network_are_warned_of(const setup *given)
{
    (void)given;
    static const char *const rows[][2] = {{"", "NET_DEVICES & empty"}, {"absent0", "'absent0'"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        ucomm_context *context;
        setenv("UCX_NET_DEVICES", rows[i][0], 1);
        log_book_open(UCOMM_LOG_WARNING);
        assert_ok(ucomm_context_create(NULL, &context));
        assert_null(strstr(ucomm_context_transports(context), "tcp/"));
        assert_int_equal(log_book_count(UCOMM_LOG_WARNING, rows[i][1]), 1);
        log_book_close();
        assert_ok(ucomm_context_destroy(context));
    }
}

static size_t count_sockets_at_ports(unsigned first, unsigned last)
{
    size_t count = 0;
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        struct sockaddr_in local = {0};
        getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
        count += local.sin_family == AF_INET && ntohs(local.sin_port) >= first && ntohs(local.sin_port) <= last;
    }
    return count;
}

// The kernel picks higher ports, and the variable, which must lose, has lower ones.
static void a_key_of_tcp_reaches_its_sockets(const setup *given)
{
    static const char *const spellings[] = {"UCX_TCP_PORT_RANGE", "tcp-port-range", "PORT_RANGE"};
    setup over_tcp = *given;
    over_tcp.endpoint.links = UCOMM_LINK_TCP;
    setenv("UCX_TCP_PORT_RANGE", "20000-20999", 1);
    for (size_t i = 0; i < COUNT(spellings); i++) {
        pair p;
        pair_open_with(&p, &over_tcp, WITH({spellings[i], "21000-21999"}));
        assert_true(count_sockets_at_ports(21000, 21999) >= 2);
        pair_close(&p);
    }
}

static void skip_with_huge_pages(void)
{
    int segment = shmget(IPC_PRIVATE, 2 * MIB, SHM_HUGETLB | 0600);
    if (segment >= 0) {
        shmctl(segment, IPC_RMID, NULL);
        skip_because("this host has huge pages");
    }
}

// The library turns huge pages off. A transport that is made to insist on them fails, and so does its link.
static void a_key_reaches_just_the_transports_that_it_names(const setup *given)
{
    skip_with_huge_pages();
    const struct {
        const ucomm_context_options *options;
        bool has_shared_memory;
    } rows[] = {
        {WITH({"SYSV_HUGETLB_MODE", "true"}), false},
        {WITH({"MM_HUGETLB_MODE", "true"}), false},
        {WITH({"POSIX_HUGETLB_MODE", "true"}), true},
        {WITH({"SYSV_HUGETLB_MODE", "false"}, {"MM_HUGETLB_MODE", "true"}), true},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        print_message("row %zu\n", i);
        pair_open_with(&p, given, rows[i].options);
        assert_int_equal(strcmp(ucomm_endpoint_transports(p.near), "sysv/memory") == 0, rows[i].has_shared_memory);
        pair_close(&p);
    }
}

static void ucx_has_no_complaint_of_a_key_for_another_link(const setup *given)
{
    pair p;
    log_book_open(UCOMM_LOG_WARNING);
    pair_open_with(&p, given, WITH({"TCP_NODELAY", "y"}, {"MM_FIFO_MAX_POLL", "8"}, {"MAX_RNDV_RAILS", "1"}));
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "NODELAY") + log_book_count(UCOMM_LOG_WARNING, "MAX_POLL"), 0);
    log_book_close();
    pair_close(&p);
}

// With these values a slot would be too short for the warm-up, or one side's segment too long for the other's.
static void what_safety_needs_is_kept_and_that_is_said(const setup *given)
{
    pair p;
    log_book_open(UCOMM_LOG_WARNING);
    pair_open_with(&p, given, WITH({"SYSV_SEG_SIZE", "256"}, {"TCP_RX_SEG_SIZE", "1k"}, {"TCP_CONN_NB", "yes"}));
    assert_contains(assert_setting(settings_of(&p), "SYSV_SEG_SIZE", "2048", "library"), "no effect");
    assert_string_equal(assert_setting(settings_of(&p), "TCP_CONN_NB", "y", "library"), "");
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "SEG_SIZE & no effect"), 2);
    log_book_close();
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

static void a_key_of_the_whole_process_takes_effect(const setup *given)
{
    pair p;
    log_book_open(UCOMM_LOG_INFO);
    pair_open_with(&p, given, WITH({"log-level", "Info"}));
    assert_contains(assert_setting(settings_of(&p), "LOG_LEVEL", "info", "options"), "process");
    assert_int_not_equal(log_book_count(UCOMM_LOG_INFO, "UCX: "), 0);
    pair_close(&p);

    pair_prepare_with(&p, given, WITH({"log-level", "warn"}));
    log_book_open(UCOMM_LOG_INFO);
    pair_bind(&p, "127.0.0.1:0", NULL);
    pair_connect(&p);
    assert_int_equal(log_book_count(UCOMM_LOG_INFO, "UCX: "), 0);
    log_book_close();
    pair_close(&p);
}

static void assert_ucp_has(ucp_context_h context, const char *transport)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    assert_non_null(context);
    ucp_context_print_info(context, stream);
    assert_int_equal(fclose(stream), 0);
    assert_contains(text, transport);
    free(text);
}

static void each_kind_of_link_has_a_native_context(const setup *given)
{
    pair p;
    pair_listen_with(&p, given, NULL);
    assert_ptr_equal(ucomm_worker_context(p.loop.worker), p.context);
    assert_null(ucomm_context_ucp(p.context, 0));
    pair_connect(&p);
    p.setup.endpoint.links = UCOMM_LINK_TCP;
    pair_connect(&p);
    pair_connect(&p);
    assert_ucp_has(ucomm_context_ucp(p.context, 0), "sysv/memory");
    assert_ucp_has(ucomm_context_ucp(p.context, 1), "tcp/lo");
    assert_null(ucomm_context_ucp(p.context, 2));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(limiting_the_transports_shows_in_the_active_list, NEEDS_TCP),
        TEST(a_list_that_cannot_work_here_is_explained, ONCE),
        TEST(leaving_a_device_out_works_or_is_refused, ONCE),
        TEST(devices_that_leave_no_network_are_warned_of, ONCE),
        TEST(a_key_of_tcp_reaches_its_sockets, NEEDS_TCP),
        TEST(a_key_reaches_just_the_transports_that_it_names, ONCE),
        TEST(ucx_has_no_complaint_of_a_key_for_another_link, ONCE),
        TEST(what_safety_needs_is_kept_and_that_is_said, EACH_LINK),
        TEST(a_key_of_the_whole_process_takes_effect, ONCE),
        TEST(each_kind_of_link_has_a_native_context, NEEDS_TCP),
    };
    return RUN_TESTS(tests, argc, argv);
}
