// What messages, requests and replies hold. All of it follows from the shape on the board, so a receiver can check it.
#include <string.h>

#include "device.h"
#include "peer.h"
#include "support/pattern.h"

uint32_t random_length(void)
{
    static const uint32_t protocol_changes[] = {1, 64, 96, 1024, 8192, 32768, 65536, 131072};
    if (one_in(200)) {
        return random_up_to(MAX_LENGTH);
    }
    if (one_in(4)) {
        return PICK(protocol_changes) - 1 + random_up_to(2);
    }
    return random_up_to(UINT32_C(1) << random_up_to(18));
}

uint32_t random_length_on(const struct connection *connection)
{
    return connection->is_heavy && one_in(5) ? MAX_LENGTH / 2 + random_up_to(MAX_LENGTH / 3) : random_length();
}

uint32_t random_capacity(uint32_t length)
{
    return length > 0 && one_in(4) ? length - 1 : length;
}

struct shape shape_plain(uint32_t length)
{
    return (struct shape){
        .seed = (uint64_t)random_up_to(UINT32_MAX) << 32 | random_up_to(UINT32_MAX), .length = length, .pieces = 1};
}

struct shape shape_lone(const struct connection *connection, uint32_t length)
{
    struct shape shape = shape_plain(length);
    if (connection->seeks_ipc && device_has_room() && !one_in(4)) {
        shape.device_stores = (1 << STORES) - 1;
    } else if (connection->uses_device && device_has_room() && one_in(2)) {
        shape.device_stores = (uint8_t)(one_in(2) ? (1 << STORES) - 1 : random_up_to((1 << STORES) - 1));
    }
    return shape;
}

struct shape shape_list(const struct connection *connection, uint32_t length)
{
    struct shape shape = shape_lone(connection, length);
    bool many = one_in(20) && !shape.device_stores;
    shape.pieces = (uint16_t)(1 + random_up_to(many ? MAX_PIECES - 1 : one_in(5) ? 40 : STORES - 1));
    return shape;
}

struct shape shape_random(const struct connection *connection)
{
    // Only device buffers of more than a fragment go by CUDA IPC.
    bool is_long = connection->seeks_ipc ? !one_in(4) : connection->uses_device && one_in(3);
    uint32_t length = is_long ? 33000 + random_up_to(100000) : random_length_on(connection);
    if (one_in(2)) {
        return shape_lone(connection, length);
    }
    struct shape shape = shape_list(connection, length);
    shape.framed = one_in(2);
    if (shape.framed && one_in(20)) {
        shape.length = shape.pieces = 0;
    }
    if (one_in(2)) {
        shape.header_length = one_in(30) ? UCOMM_HEADER_MAX : 1 + random_up_to(UINT32_C(1) << random_up_to(14));
    }
    return shape;
}

// It starts with the ledger's serial number, for a server whose handler runs before the greeting is in.
static const void *make_header(const struct connection *connection, const struct shape *shape, unsigned char *header)
{
    uint64_t serial = connection->ledger->serial;
    pattern_fill(header, shape->header_length, ~shape->seed);
    if (shape->header_length >= sizeof serial) {
        memcpy(header, &serial, sizeof serial);
    }
    return header;
}

void payload_prepare(struct operation *operation, const struct shape *shape)
{
    static unsigned char bytes[MAX_LENGTH];
    static unsigned char header[UCOMM_HEADER_MAX]; // A call copies it at once, so the next may overwrite it.
    layout_create(&operation->layout, shape);
    pattern_fill(bytes, shape->length, shape->seed);
    layout_write(&operation->layout, bytes);
    rdma_protect_source(&operation->layout);
    rdma_note_payload(operation, shape->length);
    operation->options.flags |= shape->framed ? UCOMM_SEND_FRAMES : 0;
    operation->options.header = shape->header_length ? make_header(operation->connection, shape, header) : NULL;
    operation->options.header_length = shape->header_length;
}

uint32_t payload_sent_kind(const struct shape *shape, const ucomm_buffer *pieces, size_t frame)
{
    if (shape->framed) {
        return pieces[frame].length ? pieces[frame].memory : UCOMM_MEMORY_AUTO;
    }
    uint32_t kinds = 0;
    for (size_t i = 0; i < shape->pieces; i++) {
        kinds |= pieces[i].length ? pieces[i].memory : 0;
    }
    return kinds == (UCOMM_MEMORY_HOST | UCOMM_MEMORY_CUDA) ? UCOMM_MEMORY_AUTO : kinds;
}

void payload_check_outline(const struct connection *connection, const struct shape *shape, const ucomm_result *result,
                           bool is_placed)
{
    static unsigned char header[UCOMM_HEADER_MAX];
    CHECK(result->length == shape->length, "a message of %u bytes arrived as %zu", shape->length, result->length);
    CHECK(result->header_length == shape->header_length, "a header of %u bytes arrived as %zu", shape->header_length,
          result->header_length);
    CHECK(!shape->header_length ||
              memcmp(result->header, make_header(connection, shape, header), shape->header_length) == 0,
          "wrong bytes in a header of %u", shape->header_length);
    size_t frames = shape->framed ? shape->pieces : 1;
    CHECK(result->frame_count == frames, "%zu frames arrived as %zu", frames, result->frame_count);

    const ucomm_buffer *pieces = shape_pieces(shape);
    for (size_t i = 0; i < frames; i++) {
        const ucomm_buffer *frame = &result->frames[i];
        uint32_t kind = payload_sent_kind(shape, pieces, i);
        CHECK(frame->length == (shape->framed ? pieces[i].length : shape->length), "frame %zu has another length", i);
        CHECK(is_placed || (!frame->data && (!kind || frame->memory == kind)), "frame %zu is described wrongly", i);
    }
}

void payload_check_bytes(const struct connection *connection, const struct shape *shape, const ucomm_buffer *pieces,
                         size_t piece_count)
{
    CHECK(pattern_matches(pieces_read(pieces, piece_count, shape->length), shape->length, shape->seed),
          "wrong bytes in a message of %u, from %u %s (device stores %x) into %zu, over %s", shape->length,
          shape->pieces, shape->framed ? "frames" : "pieces", shape->device_stores, piece_count,
          ucomm_endpoint_transports(connection->endpoint));
    board->counts[COUNT_RECEIVED_BYTES] += shape->length;
    board->counts[COUNT_HEADERS] += shape->header_length > 0;
    board->counts[COUNT_FRAMED] += shape->framed;
    board->counts[COUNT_GATHERED] += !shape->framed && shape->pieces > 1;
    board->counts[COUNT_FROM_DEVICE] += shape->length && shape->device_stores & 1;
}
