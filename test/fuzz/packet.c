// Packets as UCX delivers them: each is split into frames that lie inside it, or fails the link.
#include "fuzz.h"
#include "link/link.h"

static const uint8_t *packet_start;
static const uint8_t *packet_end;

static void take_frame(struct link_client *client, const struct wire_frame *frame)
{
    (void)client;
    REQUIRE(frame->payload >= packet_start + WIRE_HEADER_SIZE && frame->length <= packet_end - frame->payload);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    packet_start = data;
    packet_end = data + size;
    const size_t head_sizes[] = {size, smaller(size, WIRE_HEADER_SIZE), size / 2};
    for (size_t i = 0; i < COUNT_OF(head_sizes); i++) {
        struct engine engine = {.is_awake = true};
        struct link_client client = {.take_frame = take_frame};
        struct task on_change;
        struct link link;
        list_init(&engine.queued);
        task_init(&on_change, NULL);
        link_init(&link, &engine, NULL, &(struct link_shape){0}, &client, &on_change);
        link_take_packet(&link, data, head_sizes[i], data + head_sizes[i], size - head_sizes[i]);
        REQUIRE(link_has_failed(&link) == list_is_linked(&on_change.node));
    }
    return 0;
}
