#include "connection/hello.h"

#include "connection/settings.h"

/* "libucomm" */
#define MAGIC UINT64_C(0x6d6d6f637562696c)

enum {
    AT_NEWEST_VERSION = 0,
    AT_OLDEST_VERSION = 2,
    AT_ROLE = 4,
    AT_LINKS = 5,
    AT_UCX_VERSION = 6,
    AT_UNCLAIMED_LIMIT = 8,
    AT_PARTITION_TIMEOUT = 16,
    AT_HEARTBEAT_TIMEOUT = 20,
    AT_PID = 24,
    AT_CLIENT_PORT = 28,
    AT_IDENTITY = 32,
    AT_LISTENER_ID = 72,
    AT_MAX_LENGTH = 80,
    AT_MAX_FRAMES = 88,
};

struct wire_frame hello_encode(const struct hello *hello, uint8_t bytes[HELLO_SIZE])
{
    memset(bytes, 0, HELLO_SIZE);
    store_le(bytes + AT_NEWEST_VERSION, 2, WIRE_VERSION);
    store_le(bytes + AT_OLDEST_VERSION, 2, WIRE_VERSION);
    bytes[AT_ROLE] = hello->is_listener;
    bytes[AT_LINKS] = hello->links;
    store_le(bytes + AT_UCX_VERSION, 2, hello->ucx_minor_version);
    store_le(bytes + AT_UNCLAIMED_LIMIT, 8, hello->unclaimed_limit);
    store_le(bytes + AT_PARTITION_TIMEOUT, 4, hello->partition_timeout_ms);
    store_le(bytes + AT_HEARTBEAT_TIMEOUT, 4, hello->heartbeat_timeout_ms);
    store_le(bytes + AT_CLIENT_PORT, 2, hello->client_port);
    store_le(bytes + AT_PID, 4, hello->identity.pid);
    for (size_t part = 0; part < IDENTITY_PARTS; part++) {
        store_le(bytes + AT_IDENTITY + 8 * part, 8, hello->identity.parts[part]);
    }
    store_le(bytes + AT_LISTENER_ID, 8, hello->listener_id);
    store_le(bytes + AT_MAX_LENGTH, 8, hello->max_length);
    store_le(bytes + AT_MAX_FRAMES, 4, hello->max_frames);
    return (struct wire_frame){.type = WIRE_HELLO, .length = HELLO_SIZE, .word = MAGIC, .payload = bytes};
}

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
    static const int others[] = {UCOMM_E_PROTOCOL, UCOMM_E_NOT_FOUND, 0};
    return wire_status_decode(frame, UCOMM_E_REFUSED, others, "the listener refused", failure);
}

struct wire_frame refusal_encode(int status, const char *reason, uint8_t bytes[WIRE_STATUS_SIZE_MAX])
{
    return wire_status_encode(WIRE_REFUSAL, MAGIC, status, reason, bytes);
}

struct wire_frame link_failure_encode(uint64_t link, const struct failure *failure, uint8_t bytes[WIRE_STATUS_SIZE_MAX])
{
    return wire_status_encode(WIRE_LINK_FAILED, link, failure->status, failure->cause, bytes);
}

void link_failure_decode(const struct wire_frame *frame, struct failure *failure)
{
    wire_status_decode(frame, UCOMM_E_UNREACHABLE, (const int[]){UCOMM_E_NO_RESOURCE, 0}, "at the peer", failure);
}

bool hello_has_magic(const struct wire_frame *frame)
{
    return frame->word == MAGIC && (frame->type == WIRE_HELLO || frame->type == WIRE_REFUSAL);
}

static int check_versions(const struct wire_frame *frame, struct failure *failure)
{
    if (frame->length < AT_ROLE) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the hello has no wire version");
    }
    unsigned newest = (unsigned)load_le(frame->payload + AT_NEWEST_VERSION, 2);
    unsigned oldest = (unsigned)load_le(frame->payload + AT_OLDEST_VERSION, 2);
    if (oldest > WIRE_VERSION || newest < WIRE_VERSION) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "one side speaks wire version %d, and the other versions %u to %u",
                    WIRE_VERSION, oldest, newest);
    }
    return UCOMM_OK;
}

int hello_decode(const struct wire_frame *frame, struct hello *hello, struct failure *failure)
{
    if (!hello_has_magic(frame)) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the peer is not a libucomm");
    }
    if (frame->type == WIRE_REFUSAL) {
        return refusal_decode(frame, failure);
    }
    int status = check_versions(frame, failure);
    if (status != UCOMM_OK) {
        return status;
    }
    /* A longer one is a later version's, which adds only at the end. */
    if (frame->length < HELLO_SIZE) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the hello has %u bytes and needs %d", frame->length, HELLO_SIZE);
    }
    const uint8_t *bytes = frame->payload;
    *hello = (struct hello){.is_listener = bytes[AT_ROLE] != 0,
                            .links = bytes[AT_LINKS],
                            .ucx_minor_version = (uint16_t)load_le(bytes + AT_UCX_VERSION, 2),
                            .unclaimed_limit = load_le(bytes + AT_UNCLAIMED_LIMIT, 8),
                            .max_length = load_le(bytes + AT_MAX_LENGTH, 8),
                            .max_frames = (uint32_t)load_le(bytes + AT_MAX_FRAMES, 4),
                            .listener_id = load_le(bytes + AT_LISTENER_ID, 8),
                            .partition_timeout_ms = (uint32_t)load_le(bytes + AT_PARTITION_TIMEOUT, 4),
                            .heartbeat_timeout_ms = (uint32_t)load_le(bytes + AT_HEARTBEAT_TIMEOUT, 4),
                            .client_port = (uint16_t)load_le(bytes + AT_CLIENT_PORT, 2),
                            .identity.pid = (uint32_t)load_le(bytes + AT_PID, 4)};
    for (size_t part = 0; part < IDENTITY_PARTS; part++) {
        hello->identity.parts[part] = load_le(bytes + AT_IDENTITY + 8 * part, 8);
    }
    if (hello->partition_timeout_ms < PARTITION_TIMEOUT_MIN_MS ||
        (hello->heartbeat_timeout_ms != 0 && hello->heartbeat_timeout_ms < HEARTBEAT_TIMEOUT_MIN_MS)) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the hello asks for an impossible timeout");
    }
    return UCOMM_OK;
}

struct wire_frame link_address_encode(uint64_t link, uint64_t geometry, uint8_t *bytes, size_t size)
{
    store_le(bytes + 8, 8, geometry);
    store_le(bytes, 8, checksum(bytes + 8, size - 8));
    return (struct wire_frame){.type = WIRE_LINK_ADDRESS, .length = (uint32_t)size, .word = link, .payload = bytes};
}

int link_address_decode(const struct wire_frame *frame, uint64_t geometry, const uint8_t **address,
                        struct failure *failure)
{
    if (frame->length <= LINK_ADDRESS_PREFIX_SIZE ||
        load_le(frame->payload, 8) != checksum(frame->payload + 8, frame->length - 8)) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the UCX address is damaged");
    }
    if (load_le(frame->payload + 8, 8) != geometry) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the two sides use different fragment sizes or windows");
    }
    *address = frame->payload + LINK_ADDRESS_PREFIX_SIZE;
    return UCOMM_OK;
}
