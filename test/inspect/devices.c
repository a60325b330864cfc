// What is told about device memory that is staged, on the test double.
#include "cuda/buffer.h"
#include "cuda_double.h"

static void the_reason_for_staging_is_given(const setup *given)
{
    pair p;
    pair_open(&p, given);
    bool is_local = given->endpoint.links == UCOMM_LINK_SHARED_MEMORY;
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, is_local ? "IPC & process" : "shared & RDMA");
    pair_close(&p);
}

static void a_stalled_copy_is_named_and_staged_bytes_are_counted(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer source = buffer_filled(HOST, SMALL_SIZE, 1);
    buffer target = buffer_blank(DEVICE, SMALL_SIZE);
    outcome received;
    cuda_double_hold_copies(0);
    assert_ok(ucomm_send(p.near, source.data, SMALL_SIZE, NULL, NULL, NULL));
    start_recv(p.far, target.data, SMALL_SIZE, NULL, &received);
    assert_transfer(&p.loop, p.near, p.far, 1);
    assert_waits(p.loop.worker, &received, "receive", "copy");
    cuda_double_behave();
    await(&p.loop, &received, UCOMM_OK);
    assert_int_equal(counters_of(p.far).bytes_staged, SMALL_SIZE);
    assert_int_equal(counters_of(p.near).bytes_staged, 0);
    pair_close(&p);
    buffer_free(&source);
    buffer_free(&target);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_reason_for_staging_is_given, EACH_LINK),
        TEST(a_stalled_copy_is_named_and_staged_bytes_are_counted, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
