#include "net/wire_status.h"

struct wire_frame wire_status_encode(enum wire_type type, uint64_t word, int status, const char *text,
                                     uint8_t bytes[WIRE_STATUS_SIZE_MAX])
{
    size_t length = strnlen(text, WIRE_STATUS_TEXT_MAX);
    store_le(bytes, 4, (uint64_t)-status);
    copy_bytes(bytes + 4, text, length);
    return (struct wire_frame){.type = (uint8_t)type, .length = (uint32_t)(4 + length), .word = word, .payload = bytes};
}

int wire_status_decode(const struct wire_frame *frame, int usual, const int *others, const char *lead,
                       struct failure *failure)
{
    if (frame->length < 4) {
        return FAIL(failure, usual, "%s: no reason given", lead);
    }
    char text[CAUSE_MAX];
    text_copy_printable(text, sizeof text, frame->payload + 4, smaller(frame->length - 4, WIRE_STATUS_TEXT_MAX));
    int status = usual;
    for (const int *other = others; *other != 0; other++) {
        status = load_le(frame->payload, 4) == (uint64_t) - *other ? *other : status;
    }
    return FAIL(failure, status, "%s: %s", lead, text);
}

int refusal_decode(const struct wire_frame *frame, struct failure *failure)
{
    static const int others[] = {UCOMM_E_PROTOCOL, UCOMM_E_NOT_FOUND, UCOMM_E_DENIED, UCOMM_E_TIMEOUT, 0};
    return wire_status_decode(frame, UCOMM_E_REFUSED, others, "the listener refused", failure);
}
