// Device memory on the RDMA link, with the CUDA test double. The emulated adapter cannot register it.
#include "cuda/round_trip.h"
#include "fixture.h"

#include <cuda_double.h>

// Given such memory, UCX would copy it 8 KiB at a time, and block the loop for each.
static void memory_that_the_adapter_cannot_register_is_staged(const setup *given)
{
    (void)given;
    pair p;
    round_trip trip;
    assert_cuda(cudaSetDevice(0));
    size_t allocations = cuda_double_calls("cuMemAlloc");
    open_on(&p, UCOMM_LINK_RDMA, round_trip_peer);
    assert_int_equal(cuda_double_calls("cuMemAlloc"), allocations);
    bool knows_cuda = ucomm_context_cuda_support(ucomm_worker_context(p.loop.worker), NULL) & UCOMM_CUDA_SUPPORT_RDMA;

    round_trip_prepare(&trip, &p, DEVICE, DEVICE, SEVERAL_CHUNKS);
    size_t waits = cuda_double_waits_here();
    round_trip_run(&trip);
    assert_int_equal(cuda_double_waits_here(), waits);
    round_trip_verify(&trip);
    assert_int_equal(counters_of(p.near).bytes_direct, 0);
    assert_int_equal(counters_of(p.near).bytes_staged, 2 * SEVERAL_CHUNKS);
    assert_path(p.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, knows_cuda ? "adapter cannot register" : "cuda_copy");

    assert_round_trip(&p, HOST, HOST, SEVERAL_CHUNKS);
    assert_int_equal(counters_of(p.near).bytes_direct, 2 * SEVERAL_CHUNKS);
    close_in_order(&p);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(memory_that_the_adapter_cannot_register_is_staged, ONCE)};
    return RUN_TESTS(tests, argc, argv);
}
