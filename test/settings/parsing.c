// Keys and values as people type them, and the errors for what nobody could have meant.
#include "support/settings.h"
#include "support/support.h"

static void keys_and_values_are_read_as_they_were_meant(const setup *given)
{
    (void)given;
    static const struct {
        ucomm_setting typed;
        ucomm_setting meant;
    } rows[] = {
        {{"Link_Timeout", "1.5 S"}, {"link-timeout", "1500ms"}},
        {{" ucomm-link-timeout\t", "2 minutes "}, {"link-timeout", "2min"}},
        {{"link-timeout", "1us"}, {"link-timeout", "1ms"}},
        {{"link-timeout", "250 milliseconds\r\n"}, {"link-timeout", "250ms"}},
        {{"link-timeout", "3 secs"}, {"link-timeout", "3s"}},
        {{"link-timeout", "90 mins"}, {"link-timeout", "90min"}},
        {{"link-timeout", "1hr"}, {"link-timeout", "1h"}},
        {{"spin", "20 \u00b5s"}, {"spin", "20us"}},
        {{"spin", "20\u03bcs"}, {"spin", "20us"}},
        {{"max-length", "2Gi"}, {"max-length", "2G"}},
        {{"links", "tcp, "}, {"links", "tcp"}},
        {{"tls", ",rc,, tcp,"}, {"TLS", "rc,tcp"}},
        {{"net-devices", ",eth0"}, {"NET_DEVICES", "eth0"}},
        {{"net-devices", ","}, {"net-devices", "auto"}},
        {{"tcp-port-range", "40000 - 40999"}, {"TCP_PORT_RANGE", "40000-40999"}},
        {{"tcp-port-range", "0"}, {"TCP_PORT_RANGE", "0"}},
        {{"heartbeat-timeout", "0"}, {"heartbeat-timeout", "none"}},
        {{"SPIN", "Forever"}, {"spin", "forever"}},
        {{"spin", "0"}, {"spin", "none"}},
        {{"unclaimed-limit", "65536"}, {"unclaimed-limit", "64K"}},
        {{"unclaimed-limit", " 64 kb"}, {"unclaimed-limit", "64K"}},
        {{"max-length", "1.5GiB"}, {"max-length", "1536M"}},
        {{"max-length", ".5k"}, {"max-length", "512"}},
        {{"links", "TCP , Shared_Memory"}, {"links", "shared-memory,tcp"}},
        {{"links", "^ socket"}, {"links", "shared-memory,rdma,tcp"}},
        {{"cuda_copy", "Yes"}, {"cuda-copy", "true"}},
        {{"UCX_NVLINK", "on"}, {"nvlink", "true"}},
        {{"tcp", " 1 "}, {"tcp", "true"}},
        {{"tcp", "FALSE"}, {"tcp", "false"}},
        {{"ucx-tls", " TCP , Cuda-Copy "}, {"TLS", "tcp,cuda_copy"}},
        {{"tls", "^ \\rc_verbs,ud:aux"}, {"TLS", "^\\rc_verbs,ud:aux"}},
        {{"Net_Devices", "mlx5_0:1, enP1s0"}, {"NET_DEVICES", "mlx5_0:1,enP1s0"}},
        {{"seg-size", "3 MiB"}, {"SEG_SIZE", "3M"}},
        {{"SEG_SIZE", "0.5mb"}, {"SEG_SIZE", "512K"}},
        {{"rndv-thresh", "8192"}, {"RNDV_THRESH", "8192"}},
        {{"zcopy-thresh", "Inf"}, {"ZCOPY_THRESH", "inf"}},
        {{"tcp-nodelay", "False"}, {"TCP_NODELAY", "n"}},
        {{"adaptive-progress", "ON"}, {"ADAPTIVE_PROGRESS", "y"}},
        {{"memtype-cache", "no"}, {"MEMTYPE_CACHE", "n"}},
        {{"keepidle", "5 sec"}, {"TCP_KEEPIDLE", "5s"}},
        {{"max-rndv-lanes", "1"}, {"MAX_RNDV_RAILS", "1"}},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        ucomm_settings *settings;
        assert_ok(ucomm_settings_create(WITH(rows[i].typed), &settings));
        assert_setting(settings, rows[i].meant.key, rows[i].meant.value, "options");
        assert_string_equal(ucomm_settings_find(settings, rows[i].meant.key)->key, rows[i].meant.key);
        ucomm_settings_destroy(settings);
    }
}

static void a_bad_value_is_named_with_what_is_expected(const setup *given)
{
    (void)given;
    static const char *const rows[][3] = {
        {"nvlink", "maybe", "true & false"},
        {"nvlink", "", "true & false"},
        {"links", "tcp,pigeon", "rdma"},
        {"links", "^sm,rdma,tcp,socket", "rdma"},
        {"connect-timeout", "5", "unit"},
        {"connect-timeout", "0", "1ms"},
        {"connect-timeout", "2000h", "1000h"},
        {"partition-timeout", "2s", "3s"},
        {"spin", "-1us", "forever"},
        {"max-frames", "1048577", "1048576"},
        {"max-ucx-links", "1 2", "number"},
        {"pool-size", "99999999999999999999", "size"},
        {"pool-size", "17000000T", "size"},
        {"unclaimed-limit", "4 parsecs", "size"},
        {"unclaimed-limit", "%s%n", "size"},
        {"SEG_SIZE", "invalid-size", "memory units"},
        {"RNDV_THRESH", "8kbx", "memory units"},
        {"RNDV_SCHEME", "fastest", "get_zcopy"},
        {"TLS", "tpc,sm", "transports & \"tpc\""},
        {"TLS", "", "transports"},
        {"MAX_RNDV_RAILS", "2x", "integer"},
        {"MAX_RNDV_RAILS", "-2", "integer"},
        {"TCP_NODELAY", "perhaps", "y|n"}, // UCX itself accepts a transport's bad value.
        {"TCP_KEEPIDLE", "5 msx", "time"},
        {"TCP_SNDBUF", "1k;NODELAY=n", "memory units"},
        {"TCP_PORT_RANGE", "40000-4o999", "range"},
        {"TCP_PORT_RANGE", "40999-40000", "lowest"},
        {"TCP_PORT_RANGE", "60000-70000", "65535"},
        {"NET_DEVICES", "mlx5_0:1 eth0", "commas"},
        {"NET_DEVICES", "\"eth0", "commas"},
        {"net-devices", "eth0;eth1", "commas"},
        {"net-devices", "None", "auto"},
        {"links", ",", "rdma"},
        {"SOCKADDR_TLS_PRIORITY", "rdmcm,tcp", "rdmacm"},
        {"MM_HUGETLB_MODE", "huge", "try"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        ucomm_context *context;
        assert_fails(ucomm_context_create(WITH({rows[i][0], rows[i][1]}), &context), UCOMM_E_INVALID, rows[i][0]);
        assert_contains(ucomm_last_error(), rows[i][1]);
        assert_contains(ucomm_last_error(), rows[i][2]);
        assert_null(context);
    }
}

static void an_unknown_key_is_named_with_a_guess(const setup *given)
{
    (void)given;
    static const char *const rows[][2] = {
        {"UNKNOWN_OPTION", "unknown & UCX"},
        {"infinband", "infiniband"},
        {"link_timeout_ms", "link-timeout"},
        {"UCX_TCP_KEEPIDEL", "TCP_KEEPIDLE"},
        {"UCOMM_TLS", "unknown"},
        {"TCP_*", "unknown"},
        {"MM_BW,SM_BW", "unknown"},
        {"", "unknown"},
        {"SNDBUF", "TCP_SNDBUF"},
        {"MEM_EVENTS", "UCX_MEM_EVENTS"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        ucomm_context *context;
        assert_fails(ucomm_context_create(WITH({rows[i][0], "1"}), &context), UCOMM_E_INVALID, rows[i][0]);
        assert_contains(ucomm_last_error(), rows[i][1]);
    }
}

static void a_bad_variable_is_named_and_a_stranger_is_ignored(const setup *given)
{
    (void)given;
    static const struct {
        ucomm_setting variable;
        int status;
    } rows[] = {
        {{"UCOMM_SPIN", "fast"}, UCOMM_E_INVALID},
        {{"UCOMM_CONECT_TIMEOUT", "1s"}, UCOMM_E_INVALID},
        {{"UCOMM_SPIN_US", "1"}, UCOMM_E_INVALID},
        {{"UCX_TCP_NODELAY", "perhaps"}, UCOMM_E_INVALID},
        {{"UCX_TCP_NODELAY", "true"}, UCOMM_E_INVALID},
        {{"UCX_MAX_RNDV_RAILS", "2x"}, UCOMM_E_INVALID},
        {{"UCX_TLS", ""}, UCOMM_E_INVALID},
        {{"UCX_NET_DEVICES", "lo eth0"}, UCOMM_E_INVALID},
        {{"UCOMM_TLS", "tcp"}, UCOMM_E_INVALID},
        {{"UCOMM_SPIN", ""}, UCOMM_OK},
        {{"UCOMM_BUILD_DIR", "build"}, UCOMM_OK},
        {{"UCOMM_WORLD_SIZE", "4"}, UCOMM_OK},
        {{"UCOMM_CUDA", "ON"}, UCOMM_OK},
        {{"UCX_HOME", "/opt"}, UCOMM_OK},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        ucomm_worker *worker;
        setenv(rows[i].variable.key, rows[i].variable.value, 1);
        assert_status(ucomm_worker_create(NULL, NULL, &worker), rows[i].status);
        if (rows[i].status == UCOMM_OK) {
            assert_ok(ucomm_worker_destroy(worker));
        } else {
            assert_contains(ucomm_last_error(), rows[i].variable.key);
        }
        unsetenv(rows[i].variable.key);
    }
}

static void missing_and_endless_arguments_are_refused(const setup *given)
{
    (void)given;
    static char endless[5000];
    memset(endless, 'a', sizeof endless - 1);
    ucomm_settings *settings;
    assert_fails(ucomm_settings_create(WITH({NULL, "1"}), &settings), UCOMM_E_INVALID, "key & settings[0]");
    assert_fails(ucomm_settings_create(WITH({"tcp", "1"}, {"tcp", NULL}), &settings), UCOMM_E_INVALID,
                 "value & settings[1]");
    assert_fails(ucomm_settings_create(OPTIONS(context, .setting_count = 1), &settings), UCOMM_E_INVALID, "NULL");
    assert_fails(ucomm_settings_create(OPTIONS(context, .flags = 2), &settings), UCOMM_E_INVALID, "flags");
    assert_fails(ucomm_settings_create(WITH({endless, "1"}), &settings), UCOMM_E_INVALID, "unknown");
    assert_fails(ucomm_settings_create(WITH({"net-devices", endless}), &settings), UCOMM_E_INVALID, "1,024");
    assert_fails(ucomm_settings_create(NULL, NULL), UCOMM_E_INVALID, "NULL");
    assert_null(settings);

    assert_ok(ucomm_settings_create(NULL, &settings));
    assert_null(ucomm_settings_find(settings, endless));
    assert_null(ucomm_settings_find(settings, NULL));
    assert_null(ucomm_settings_at(settings, SIZE_MAX));
    ucomm_settings_destroy(settings);
    assert_null(ucomm_settings_at(ucomm_context_settings(ucomm_worker_context(NULL)), 0));
    assert_string_equal(ucomm_context_transports(NULL), "");
    assert_int_equal(ucomm_context_cuda_support(NULL, NULL), 0);
    assert_null(ucomm_context_pool(NULL));
    assert_null(ucomm_context_ucp(NULL, 0));
}

// A value is either refused by name, or read back in a form that means the same when it is given again.
static void random_values_are_refused_or_stable(const setup *given)
{
    (void)given;
    static const char *const keys[] = {"links", "spin", "max-length", "net-devices", "TLS", "SEG_SIZE", "TCP_KEEPIDLE"};
    static const char *const pieces[] = {"1", "1", "07", "4294967296", ".",    "5", " ", ",",  "^", "-",
                                         "k", "M", "s",  "tcp",        "none", "=", ";", "\\", ":", "\n"};
    unsigned seed = 7;
    size_t taken = 0;
    for (size_t round = 0; round < 140; round++) {
        const char *key = keys[round % COUNT(keys)];
        char value[64] = "";
        for (int count = rand_r(&seed) % 3; count >= 0; count--) {
            size_t length = strlen(value);
            snprintf(value + length, sizeof value - length, "%s", pieces[(size_t)rand_r(&seed) % COUNT(pieces)]);
        }
        ucomm_settings *first;
        ucomm_settings *second;
        int status = ucomm_settings_create(WITH({key, value}), &first);
        if (status != UCOMM_OK) {
            assert_fails(status, UCOMM_E_INVALID, key);
            continue;
        }
        const char *read_back = ucomm_settings_find(first, key)->value;
        assert_ok(ucomm_settings_create(WITH({key, read_back}), &second));
        assert_setting(second, key, read_back, "options");
        ucomm_settings_destroy(first);
        ucomm_settings_destroy(second);
        taken++;
    }
    assert_between(taken, 10, 130);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(keys_and_values_are_read_as_they_were_meant, ONCE),
        TEST(a_bad_value_is_named_with_what_is_expected, ONCE),
        TEST(an_unknown_key_is_named_with_a_guess, ONCE),
        TEST(a_bad_variable_is_named_and_a_stranger_is_ignored, ONCE),
        TEST(missing_and_endless_arguments_are_refused, ONCE),
        TEST(random_values_are_refused_or_stable, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
