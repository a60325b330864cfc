/* Zero-copy messages: a producer lends each frame of a video to three consumers, which read it in place. The pool has
 * room for four frames, so the producer keeps the pace of the slowest consumer. */
#define _POSIX_C_SOURCE 200809L
#include "common/must.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONSUMERS 3
#define FRAMES 100
#define FRAME_SIZE ((size_t)1920 * 1080)

static ucomm_worker *worker;
static ucomm_waiter *waiter;
static ucomm_endpoint *consumers[CONSUMERS];
static int connected;

static void consume(const char *address)
{
    ucomm_endpoint *producer;
    must(ucomm_connect(worker, address, NULL, must_succeed, NULL, &producer));
    for (int number = 0; number < FRAMES; number++) {
        ucomm_op_options borrow = {.struct_size = sizeof borrow, .flags = UCOMM_RECV_BORROW};
        const ucomm_result *result;
        must(ucomm_recv(producer, NULL, 0, &borrow, ucomm_waiter_callback, waiter));
        must(ucomm_wait(waiter, 0, &result));
        const unsigned char *pixels = result->frames[0].data;
        if (pixels[0] != number || pixels[result->length - 1] != number) {
            errx(EXIT_FAILURE, "frame %d is wrong", number);
        }
        must(ucomm_lease_release(result->lease));
    }
    ucomm_counters counters = {.struct_size = sizeof counters};
    must(ucomm_endpoint_counters(producer, &counters));
    printf("read %d frames, %zu of them in place\n", FRAMES, (size_t)counters.bytes_direct / FRAME_SIZE);
    must(ucomm_endpoint_close(producer, NULL, must_succeed, NULL));
    must(ucomm_worker_run(worker));
}

static void on_accept(ucomm_endpoint *endpoint, void *arg)
{
    (void)arg;
    consumers[connected++] = endpoint;
    if (connected == CONSUMERS) {
        ucomm_worker_stop(worker);
    }
}

static void produce(void)
{
    ucomm_allocator *pool;
    must(ucomm_allocator_create_shared(ucomm_worker_context(worker), 4 * FRAME_SIZE, &pool));
    ucomm_op_options lend = {.struct_size = sizeof lend, .flags = UCOMM_SEND_LEND, .host_allocator = pool};
    for (int number = 0; number < FRAMES; number++) {
        void *pixels;
        must(ucomm_allocate_async(worker, pool, FRAME_SIZE, &pixels, NULL, ucomm_waiter_callback, waiter));
        must(ucomm_wait(waiter, 0, NULL));
        memset(pixels, number, FRAME_SIZE);
        for (int i = 0; i < CONSUMERS; i++) {
            must(ucomm_send(consumers[i], pixels, FRAME_SIZE, &lend, must_succeed, NULL));
        }
        must(ucomm_free(pool, pixels, FRAME_SIZE)); /* It returns to the pool when all three have released it. */
    }
    for (int i = 0; i < CONSUMERS; i++) {
        must(ucomm_endpoint_close(consumers[i], NULL, must_succeed, NULL));
    }
    must(ucomm_worker_run(worker));
    must(ucomm_allocator_destroy(pool));
}

/* Each consumer is this program again, with the producer's address as its argument. */
static void start_consumers(void)
{
    ucomm_listener *listener;
    must(ucomm_listen(worker, "127.0.0.1:0", NULL, on_accept, NULL, &listener));
    const char *address = ucomm_listener_address(listener);
    for (int i = 0; i < CONSUMERS; i++) {
        pid_t child = fork();
        if (child == 0) {
            execl("/proc/self/exe", "fan_out", address, (char *)NULL);
        }
        if (child <= 0) {
            err(EXIT_FAILURE, "cannot start a consumer");
        }
    }
    must(ucomm_worker_run(worker));
    must(ucomm_listener_close(listener));
}

int main(int argc, char **argv)
{
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_waiter_create(worker, &waiter));
    if (argc > 1) {
        consume(argv[1]);
    } else {
        start_consumers();
        produce();
    }
    must(ucomm_worker_destroy(worker));
    must(ucomm_waiter_destroy(waiter));

    int status = 0;
    while (status == 0 && wait(&status) > 0) {
    }
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
