// Staging that cannot start, because the driver refuses a copy or a peer asks for more than its share of chunks.
#include "buffer.h"
#include "rma/mistakes.h"

#include <cuda_double.h>

static void a_read_whose_copy_is_refused_reports_no_bytes(const setup *given)
{
    static const char text[200];
    pair p;
    pair_open(&p, given);
    buffer landing = buffer_blank(DEVICE, sizeof text);
    outcome got;
    cuda_double_fail_copy(0, CUDA_DOUBLE_REFUSE);
    assert_ok(ucomm_read(p.far, landing.data, sizeof text, NULL, record, fresh(&got)));
    assert_ok(ucomm_write(p.near, text, sizeof text, NULL, NULL, NULL));
    await(&p.loop, &got, UCOMM_E_DEVICE);
    assert_int_equal(got.length, 0);
    cuda_double_behave();
    pair_close(&p);
    buffer_free(&landing);
}

static void a_message_whose_copy_is_refused_is_not_counted(const setup *given)
{
    static char text[LARGE_SIZE];
    pair p;
    pair_open(&p, given);
    buffer landing = buffer_blank(DEVICE, sizeof text);
    outcome got;
    cuda_double_fail_copy(0, CUDA_DOUBLE_REFUSE);
    start_recv(p.far, landing.data, sizeof text, NULL, &got);
    assert_ok(ucomm_send(p.near, text, sizeof text, NULL, NULL, NULL));
    await(&p.loop, &got, UCOMM_E_DEVICE);
    assert_int_equal(counters_of(p.far).messages_received, 0);
    cuda_double_behave();
    pair_close(&p);
    buffer_free(&landing);
}

// A key that calls its device region host memory makes the initiator ignore the window's limit on device slices.
static void too_many_puts_to_a_device_break_the_protocol(const setup *given)
{
    static const uint64_t value = 5;
    site at;
    setup on_device = *given;
    on_device.size = ON_DEVICE;
    site_open(&at, &on_device, 4096);
    ucomm_remote *remote = import_altered(&at, at.target.key, 7, UCOMM_MEMORY_HOST, UCOMM_OK);

    outcome puts[5];
    outcome over;
    watch_close(at.s.server.near, &over);
    cuda_double_hold_copies(0);
    for (size_t i = 0; i < COUNT(puts); i++) {
        start_put(remote, i * sizeof value, &value, sizeof value, NULL, &puts[i]);
    }
    stepped_await(&at.s, &over, UCOMM_E_PROTOCOL);
    cuda_double_behave();
    stepped_await(&at.s, &puts[4], UCOMM_E_PEER_LOST);
    site_close(&at);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_read_whose_copy_is_refused_reports_no_bytes, ONCE),
        TEST(a_message_whose_copy_is_refused_is_not_counted, ONCE),
        TEST(too_many_puts_to_a_device_break_the_protocol, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
