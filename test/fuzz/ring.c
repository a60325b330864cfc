// A ring whose peer writes anything at any time, even while a frame is being handed up. A frame lies inside the ring,
// or is a copy that the peer cannot change. The link's own counts stay true, so it never overwrites an unread packet.
#include "fuzz.h"
#include "link/ring_link.h"

static struct ring_memory rings[2];
static struct ring_memory *const in = &rings[0];
static struct ring_memory *const out = &rings[1];

static struct link the_link;
static const uint8_t *input;
static size_t input_left;

// Of the segments, only what a run has changed is zeroed for the next.
static struct change {
    uint8_t *start;
    size_t size;
} changes[4096];
static size_t change_count;

static uint64_t take(size_t size)
{
    uint8_t bytes[8] = {0};
    size = smaller(size, input_left);
    memcpy(bytes, input, size);
    input += size;
    input_left -= size;
    return load_le(bytes, sizeof bytes);
}

static void scribble(uint8_t *start, size_t size)
{
    if (change_count < COUNT_OF(changes)) {
        changes[change_count++] = (struct change){start, size};
        for (size_t i = 0; i < size; i++) {
            start[i] = (uint8_t)take(1);
        }
    }
}

// Most sizes that are picked at random would be malformed, and most numbers would be ignored.
static void publish_packet(void)
{
    uint32_t number = the_link.ring.taken + (uint32_t)take(1) % 2;
    uint64_t size = take(2);
    uint64_t segment = take(2);
    uint32_t length = (uint32_t)(size - take(1));
    struct ring_slot *slot = &in->slots[number % RING_SLOTS];
    wire_write_header(slot->header, &(struct wire_frame){.type = (uint8_t)take(1), .length = length});
    slot->word = htole64((number + 1) | size << 32 | segment << 48);

    uint8_t *rest = size <= RING_INLINE_MAX ? slot->rest : in->segments[segment % RING_SLOTS];
    if (size <= RING_FRAGMENT && length < size) {
        scribble(rest + length, smaller(size - length, take(1)));
    }
}

static void act_as_peer(void)
{
    switch (take(1) % 8) {
    case 0:
        scribble((uint8_t *)in + take(2) % offsetof(struct ring_memory, segments), 8);
        break;
    case 1:
        scribble((uint8_t *)out + take(2) % offsetof(struct ring_memory, segments), 8);
        break;
    case 2:
        out->taken = htole32(the_link.ring.released + (uint32_t)take(1) - 128);
        break;
    case 3:
        out->sleep = htole32((uint32_t)take(1));
        break;
    case 4:
        scribble(the_link.ring.next_in->header + take(1) % WIRE_HEADER_SIZE, 1);
        break;
    default:
        publish_packet();
    }
}

static void send_frames(void)
{
    static const uint8_t payload[RING_FRAGMENT];
    struct wire_frame frame = {.type = WIRE_EAGER, .length = (uint32_t)take(2) % (2 * KIB), .payload = payload};
    for (uint64_t count = take(1) % (RING_SLOTS + 2); count > 0 && link_send(&the_link, &frame); count--) {
    }
}

static bool lies_within(const struct wire_frame *frame, const void *start, size_t size)
{
    uintptr_t offset = (uintptr_t)frame->payload - (uintptr_t)start;
    return offset <= size && frame->length <= size - offset;
}

static bool lies_in_one_packet(const struct wire_frame *frame)
{
    size_t segment = ((uintptr_t)frame->payload - (uintptr_t)in->segments) / sizeof in->segments[0];
    return lies_within(frame, the_link.ring.next_in->rest, RING_INLINE_MAX) ||
           (segment < RING_SLOTS && lies_within(frame, in->segments[segment], RING_FRAGMENT));
}

static void take_frame(struct link_client *client, const struct wire_frame *frame)
{
    (void)client;
    static uint8_t first_read[RING_FRAGMENT];
    const struct wire_frame header = *frame;
    REQUIRE(!link_has_failed(&the_link) && frame->type != 0 && frame->length <= RING_FRAGMENT);
    REQUIRE(wire_is_opaque(frame) ? lies_in_one_packet(frame) : !lies_within(frame, rings, sizeof rings));
    memcpy(first_read, frame->payload, frame->length);
    uint64_t choice = take(1);
    if (choice % 2 != 0) {
        act_as_peer();
    }
    if (choice % 8 >= 6) {
        send_frames();
    }
    REQUIRE(frame->type == header.type && frame->length == header.length);
    REQUIRE(wire_is_opaque(frame) || memcmp(first_read, frame->payload, frame->length) == 0);
}

static void write_more(struct link_client *client)
{
    (void)client;
    REQUIRE(link_has_room(&the_link));
    send_frames();
}

static void ring_doorbell(struct ring *ring)
{
    REQUIRE(ring->out->sleep == RING_AWAKE);
}

static void destroy(struct link *link)
{
    (void)link;
}

// Each packet that the peer has yet to take has a slot, and a long one a segment, to itself.
static void check_counts(const struct ring *ring)
{
    REQUIRE(ring->sent - ring->released <= RING_SLOTS && ring->taken == (uint32_t)the_link.packets_taken);
    REQUIRE(the_link.is_blocked || !ring_is_full(ring));
    uint64_t segments = 0;
    for (uint32_t packet = ring->released; packet != ring->sent; packet++) {
        unsigned segment = ring->segment_of_slot[packet % RING_SLOTS];
        uint64_t bit = segment != 0 ? UINT64_C(1) << (segment - 1) : 0;
        REQUIRE((segments & bit) == 0);
        segments |= bit;
    }
    REQUIRE(segments == ring->busy_segments);
}

static void step(void)
{
    switch (take(1) % 8) {
    case 0:
        send_frames();
        break;
    case 1:
        link_ring_sleep(&the_link);
        break;
    case 2:
    case 3:
    case 4:
        act_as_peer();
        break;
    default:
        the_link.poller.poll(&the_link.poller);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct link_backend backend = {
        .progress = link_ring_progress, .transmit = link_ring_transmit, .destroy = destroy};
    struct engine engine = {.is_awake = true};
    struct link_client client = {.take_frame = take_frame, .write = write_more};
    struct task on_change;
    list_init(&engine.queued);
    list_init(&engine.pollers);
    task_init(&on_change, NULL);
    link_init(&the_link, &engine, &backend, &link_ring_shape, &client, &on_change);
    link_use_ring(&the_link, in, out, ring_doorbell);
    input = data;
    input_left = size;
    if (take(1) % 2 != 0) { // The counts are about to wrap.
        the_link.packets_taken = the_link.ring.taken = the_link.ring.sent = the_link.ring.released = 0U - RING_SLOTS;
    }
    while (input_left > 0) {
        step();
        check_counts(&the_link.ring);
        REQUIRE(link_has_failed(&the_link) == list_is_linked(&on_change.node));
    }
    link_destroy(&the_link);

    memset(in, 0, offsetof(struct ring_memory, segments));
    memset(out, 0, offsetof(struct ring_memory, segments));
    for (; change_count > 0; change_count--) {
        memset(changes[change_count - 1].start, 0, changes[change_count - 1].size);
    }
    return 0;
}
