// A worker's first use of each path, and the end of a connection, while a kernel runs that will not end before they
// have. Built for the test double, and for a real GPU.
#include "kernel.h"
#include "round_trip.h"

#include <semaphore.h>

#ifdef ON_REAL_GPUS
#define assert_loop_never_blocks(statement) statement
#else
#include <cuda_double.h>
#define assert_loop_never_blocks(statement)                                                                            \
    do {                                                                                                               \
        size_t waits = cuda_double_waits_here();                                                                       \
        statement;                                                                                                     \
        assert_int_equal(cuda_double_waits_here(), waits);                                                             \
    } while (0)
#endif

static void close_endpoint(pair *p)
{
    outcome closed;
    start_close(p->near, NULL, &closed);
    await(&p->loop, &closed, UCOMM_OK);
}

// On shared memory a large one goes by CUDA IPC.
static void the_first_message_and_the_close_do_not_wait(const setup *given)
{
    pair p;
    round_trip trip;
    pair_open_remote(&p, given, round_trip_peer);
    round_trip_prepare(&trip, &p, DEVICE, DEVICE, given->size);
    cudaStream_t stream = stream_on(0);
    kernel *slow = kernel_start(stream);
    assert_loop_never_blocks(round_trip_run(&trip));
    assert_loop_never_blocks(close_endpoint(&p));
    kernel_finish(slow);
    round_trip_verify(&trip);
    pair_close(&p);
    assert_cuda(cudaStreamDestroy(stream));
}

static void serve_and_destroy(pair *p, ucomm_region *region, const buffer *source, const buffer *target)
{
    uint8_t key[UCOMM_KEY_SIZE];
    ucomm_remote *remote;
    outcome step;
    assert_ok(ucomm_region_export(region, key));
    assert_ok(ucomm_remote_import(p->near, key, sizeof key, NULL, NULL, NULL, &remote));
    assert_ok(ucomm_put(remote, 0, source->data, source->size, NULL, record, fresh(&step)));
    await(&p->loop, &step, UCOMM_OK);
    assert_ok(ucomm_get(remote, 0, target->data, target->size, NULL, record, fresh(&step)));
    await(&p->loop, &step, UCOMM_OK);
    assert_ok(ucomm_region_revoke(region, NULL, NULL, record, fresh(&step)));
    await(&p->loop, &step, UCOMM_OK);
    assert_ok(ucomm_region_destroy(region));
}

static void serving_and_destroying_a_region_do_not_wait(const setup *given)
{
    pair p;
    ucomm_region *region;
    pair_open(&p, given);
    buffer source = buffer_filled(DEVICE, SEVERAL_CHUNKS, 1);
    buffer target = buffer_blank(DEVICE, SEVERAL_CHUNKS);
    assert_ok(ucomm_region_allocate(p.loop.worker, SEVERAL_CHUNKS, UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE,
                                    OPTIONS(region, .memory = UCOMM_MEMORY_CUDA), &region));
    cudaStream_t stream = stream_on(0);
    kernel *slow = kernel_start(stream);
    assert_loop_never_blocks(serve_and_destroy(&p, region, &source, &target));
    kernel_finish(slow);
    assert_true(buffer_matches(&target, 1));
    pair_close(&p);
    buffer_free(&source);
    buffer_free(&target);
    assert_cuda(cudaStreamDestroy(stream));
}

static void block(void *release)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 3 * PATIENCE_MS / 1000;
    sem_timedwait(release, &deadline);
}

// CUDA may run host functions one at a time, so one of the library's would wait behind this.
static void a_copy_is_noticed_beside_a_host_function(const setup *given)
{
    pair p;
    round_trip trip;
    sem_t release;
    pair_open_remote(&p, given, round_trip_peer);
    round_trip_prepare(&trip, &p, DEVICE, DEVICE, given->size);
    cudaStream_t stream = stream_on(0);
    sem_init(&release, 0, 0);
    assert_cuda(cudaLaunchHostFunc(stream, block, &release));
    round_trip_run(&trip);
    sem_post(&release);
    assert_cuda(cudaStreamSynchronize(stream));
    sem_destroy(&release);
    round_trip_verify(&trip);
    pair_close(&p);
    assert_cuda(cudaStreamDestroy(stream));
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(the_first_message_and_the_close_do_not_wait, EACH_LINK | EACH_SIZE),
        TEST(serving_and_destroying_a_region_do_not_wait, ONCE),
        TEST(a_copy_is_noticed_beside_a_host_function, EACH_SIZE),
    };
    return RUN_TESTS(tests, argc, argv);
}
