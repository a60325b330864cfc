#include "message/eager_codec.h"

/* The prefix is a run of words. The first has the header's length, and says which others follow. */
#define WORD 4
#define HAS_FRAMES (UINT32_C(1) << 31)
#define HAS_TIMEOUT (UINT32_C(1) << 30)
#define IS_FROM_DEVICE (UINT32_C(1) << 29)
#define ENTRY_IS_ON_DEVICE (UINT32_C(1) << 31)

static bool is_framed(const struct message_op *send)
{
    return send->extras.envelope != NULL && send->extras.envelope->is_framed;
}

static size_t header_length_of(const struct message_op *send)
{
    return send->extras.envelope != NULL ? send->extras.envelope->header_length : 0;
}

size_t eager_prefix_size(const struct message_op *send)
{
    size_t words = (size_t)send->extras.tells_timeout + (is_framed(send) ? 1 + (size_t)send->layout.count : 0);
    return words + header_length_of(send) > 0 || send->layout.device != NULL
               ? WORD * (1 + words) + header_length_of(send)
               : 0;
}

uint64_t eager_cost(const struct message_op *send)
{
    return credit_cost(send->operation.length, header_length_of(send), is_framed(send) ? send->layout.count : 0);
}

static uint8_t *put_word(uint8_t *to, uint64_t word)
{
    store_le(to, WORD, word);
    return to + WORD;
}

void eager_write_prefix(const struct message_op *send, uint8_t *to)
{
    const struct layout *layout = &send->layout;
    bool tells_timeout = send->extras.tells_timeout;
    to = put_word(to, header_length_of(send) | (is_framed(send) ? HAS_FRAMES : 0) | (tells_timeout ? HAS_TIMEOUT : 0) |
                          (layout->device != NULL ? IS_FROM_DEVICE : 0));
    if (tells_timeout) {
        to = put_word(to, message_op_timeout_to_tell(send));
    }
    if (is_framed(send)) {
        to = put_word(to, layout->count);
        for (size_t i = 0; i < layout->count; i++) {
            const struct place *place = &layout->pieces[i].place;
            to = put_word(to, layout_piece_size(layout, i) | (place_counts_as_cuda(place) ? ENTRY_IS_ON_DEVICE : 0));
        }
    }
    if (header_length_of(send) > 0) {
        memcpy(to, envelope_header(send->extras.envelope), header_length_of(send));
    }
}

/* Takes bytes off the front of the message. Returns NULL if there are too few. */
static const uint8_t *take(struct eager_parts *parts, uint64_t size)
{
    if (size > parts->length) {
        return NULL;
    }
    parts->bytes += size;
    parts->length -= size;
    return parts->bytes - size;
}

static bool take_word(struct eager_parts *parts, uint32_t *word)
{
    const uint8_t *bytes = take(parts, WORD);
    *word = bytes != NULL ? (uint32_t)load_le(bytes, WORD) : 0;
    return bytes != NULL;
}

static ucomm_buffer frame_at(const struct eager_parts *parts, size_t index)
{
    uint64_t entry = load_le(parts->entries + index * WORD, WORD);
    return (ucomm_buffer){.length = entry & (ENTRY_IS_ON_DEVICE - 1),
                          .memory = (entry & ENTRY_IS_ON_DEVICE) != 0 ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST};
}

bool eager_parse(const struct wire_frame *frame, struct eager_parts *parts)
{
    *parts = (struct eager_parts){.bytes = frame->payload, .length = frame->length};
    if (frame->type == WIRE_EAGER) {
        return true;
    }
    uint32_t first;
    uint32_t count = 0;
    if (!take_word(parts, &first) || ((first & HAS_TIMEOUT) != 0 && !take_word(parts, &parts->timeout_ms)) ||
        ((first & HAS_FRAMES) != 0 &&
         (!take_word(parts, &count) || (parts->entries = take(parts, (uint64_t)count * WORD)) == NULL))) {
        return false;
    }
    parts->frame_count = count;
    parts->header_length = first & (IS_FROM_DEVICE - 1);
    parts->is_from_device = (first & IS_FROM_DEVICE) != 0;
    parts->header = take(parts, parts->header_length);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += frame_at(parts, i).length;
    }
    return parts->header != NULL && (parts->entries == NULL || total == parts->length);
}

struct envelope *eager_envelope(const struct eager_parts *parts)
{
    bool has_frames = parts->entries != NULL;
    struct envelope *envelope = envelope_create(parts->header_length, has_frames ? parts->frame_count : 1, has_frames);
    if (envelope == NULL) {
        return NULL;
    }
    const ucomm_buffer whole = {.length = parts->length,
                                .memory = parts->is_from_device ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST};
    for (size_t i = 0; i < envelope->frame_count; i++) {
        envelope->frames[i] = has_frames ? frame_at(parts, i) : whole;
    }
    copy_bytes(envelope_header(envelope), parts->header, parts->header_length);
    return envelope;
}
