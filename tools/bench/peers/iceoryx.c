/* iceoryx's C binding: a publisher and a subscriber each way, polling. It needs RouDi, and ignores the link. */
#include "common/live.h"
#include "exchange.h"

#include <err.h>
#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64
};

static iox_pub_t publisher;
static iox_sub_t subscriber;

static void *allocate(size_t size)
{
    void *block;
    enum iox_AllocationResult result = iox_pub_loan_aligned_chunk(publisher, &block, (uint32_t)size, CACHE_LINE);
    if (result != AllocationResult_SUCCESS) {
        errx(EXIT_FAILURE, "no chunk of %zu bytes: iox_AllocationResult %d", size, result);
    }
    return block;
}

static void give(void *block)
{
    iox_pub_publish_chunk(publisher, block);
}

static const void *take(void)
{
    const void *block;
    enum iox_ChunkReceiveResult result;
    while ((result = iox_sub_take_chunk(subscriber, &block)) != ChunkReceiveResult_SUCCESS) {
        if (result != ChunkReceiveResult_NO_CHUNK_AVAILABLE) {
            errx(EXIT_FAILURE, "cannot take a chunk: iox_ChunkReceiveResult %d", result);
        }
    }
    return block;
}

static void release(const void *block)
{
    iox_sub_release_chunk(subscriber, block);
}

static void send_copy(void *data, size_t size)
{
    void *block = allocate(size);
    memcpy(block, data, size);
    give(block);
}

static void receive_copy(void *data, size_t size)
{
    const void *block = take();
    memcpy(data, block, size);
    release(block);
}

/* The window of the last size, which is the largest, less the chunk that is being written and the one being read. */
static uint64_t queue_capacity(const plan *wanted)
{
    char **last = wanted->sizes;
    while (last[1]) {
        last++;
    }
    size_t window = live_window(strtoull(*last, NULL, 10));
    return window > 2 ? window - 2 : 1;
}

static void join(const plan *wanted, const char *own, const char *other)
{
    static iox_pub_storage_t publisher_storage;
    static iox_sub_storage_t subscriber_storage;
    iox_pub_options_t publishing;
    iox_sub_options_t subscribing;
    iox_set_loglevel(Iceoryx_LogLevel_Error);
    iox_runtime_init(own);

    iox_sub_options_init(&subscribing);
    subscribing.queueCapacity = queue_capacity(wanted);
    subscribing.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
    subscriber = iox_sub_init(&subscriber_storage, "bench", "from", other, &subscribing);

    iox_pub_options_init(&publishing);
    publishing.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;
    publisher = iox_pub_init(&publisher_storage, "bench", "from", own, &publishing);
    while (!iox_pub_has_subscribers(publisher)) {
        usleep(1000);
    }
}

static void join_as_listener(const plan *wanted, int to_client)
{
    dprintf(to_client, "listener");
    join(wanted, "listener", "client");
}

static void join_as_client(const plan *wanted, const char *listener)
{
    join(wanted, "client", listener);
}

int main(int argc, char **argv)
{
    library peer = {.send = send_copy,
                    .receive = receive_copy,
                    .allocate = allocate,
                    .give = give,
                    .take = take,
                    .release = release,
                    .listen = join_as_listener,
                    .connect = join_as_client};
    return exchange_fork(&peer, argc, argv);
}
