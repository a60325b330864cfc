#include "net/hello.h"

#include "settings/own.h"

enum {
    AT_VERSION = 0,
    AT_VERSION_AGAIN = 2, /* version 1 reads these two as a range, and refuses us only if that leaves it out */
    AT_ROLE = 4,
    AT_LINKS = 5,
    AT_UCX_VERSION = 6,
    AT_UNCLAIMED_LIMIT = 8,
    AT_PARTITION_TIMEOUT = 16,
    AT_HEARTBEAT_TIMEOUT = 20,
    AT_PID = 24,
    AT_CLIENT_PORT = 28,
    AT_SHM_FOLDER = 30,
    AT_IDENTITY = 32,
    AT_LISTENER_ID = 72,
    AT_MAX_LENGTH = 80,
    AT_MAX_FRAMES = 88,
    AT_FIRST_CREDIT = 92,
};

struct wire_frame hello_encode(const struct hello *hello, uint8_t bytes[HELLO_SIZE])
{
    memset(bytes, 0, HELLO_SIZE);
    store_le(bytes + AT_VERSION, 2, WIRE_VERSION);
    store_le(bytes + AT_VERSION_AGAIN, 2, WIRE_VERSION);
    bytes[AT_ROLE] = hello->is_listener;
    bytes[AT_LINKS] = hello->links;
    store_le(bytes + AT_UCX_VERSION, 2, hello->ucx_minor_version);
    store_le(bytes + AT_UNCLAIMED_LIMIT, 8, hello->unclaimed_limit);
    store_le(bytes + AT_FIRST_CREDIT, 8, hello->first_credit);
    store_le(bytes + AT_PARTITION_TIMEOUT, 4, hello->partition_timeout_ms);
    store_le(bytes + AT_HEARTBEAT_TIMEOUT, 4, hello->heartbeat_timeout_ms);
    store_le(bytes + AT_CLIENT_PORT, 2, hello->client_port);
    store_le(bytes + AT_PID, 4, hello->identity.pid);
    store_le(bytes + AT_SHM_FOLDER, 2, hello->identity.shm_folder);
    for (size_t part = 0; part < IDENTITY_PARTS; part++) {
        store_le(bytes + AT_IDENTITY + 8 * part, 8, hello->identity.parts[part]);
    }
    store_le(bytes + AT_LISTENER_ID, 8, hello->listener_id);
    store_le(bytes + AT_MAX_LENGTH, 8, hello->max_length);
    store_le(bytes + AT_MAX_FRAMES, 4, hello->max_frames);
    return (struct wire_frame){.type = WIRE_HELLO, .length = HELLO_SIZE, .word = WIRE_MAGIC, .payload = bytes};
}

int hello_decode(const struct wire_frame *frame, struct hello *hello, struct failure *failure)
{
    if (!hello_has_magic(frame)) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the peer is not a libucomm");
    }
    if (frame->type == WIRE_REFUSAL) {
        return refusal_decode(frame, failure);
    }
    unsigned version = frame->length >= AT_ROLE ? (unsigned)load_le(frame->payload + AT_VERSION, 2) : WIRE_VERSION;
    if (version != WIRE_VERSION) {
        return FAIL(
            failure, UCOMM_E_PROTOCOL,
            "one side speaks wire version %d, and the other version %u: install the same libucomm on both sides",
            WIRE_VERSION, version);
    }
    if (frame->length < HELLO_SIZE || frame->length > HELLO_SIZE + UCOMM_CREDENTIALS_MAX) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the hello has %u bytes and needs %d to %d", frame->length, HELLO_SIZE,
                    HELLO_SIZE + UCOMM_CREDENTIALS_MAX);
    }
    const uint8_t *bytes = frame->payload;
    *hello = (struct hello){.is_listener = bytes[AT_ROLE] != 0,
                            .links = bytes[AT_LINKS],
                            .ucx_minor_version = (uint16_t)load_le(bytes + AT_UCX_VERSION, 2),
                            .unclaimed_limit = load_le(bytes + AT_UNCLAIMED_LIMIT, 8),
                            .first_credit = load_le(bytes + AT_FIRST_CREDIT, 8),
                            .max_length = load_le(bytes + AT_MAX_LENGTH, 8),
                            .max_frames = (uint32_t)load_le(bytes + AT_MAX_FRAMES, 4),
                            .listener_id = load_le(bytes + AT_LISTENER_ID, 8),
                            .partition_timeout_ms = (uint32_t)load_le(bytes + AT_PARTITION_TIMEOUT, 4),
                            .heartbeat_timeout_ms = (uint32_t)load_le(bytes + AT_HEARTBEAT_TIMEOUT, 4),
                            .client_port = (uint16_t)load_le(bytes + AT_CLIENT_PORT, 2),
                            .identity.pid = (uint32_t)load_le(bytes + AT_PID, 4),
                            .identity.shm_folder = (uint16_t)load_le(bytes + AT_SHM_FOLDER, 2)};
    for (size_t part = 0; part < IDENTITY_PARTS; part++) {
        hello->identity.parts[part] = load_le(bytes + AT_IDENTITY + 8 * part, 8);
    }
    if (hello->partition_timeout_ms < PARTITION_TIMEOUT_MIN_MS ||
        (hello->heartbeat_timeout_ms != 0 && hello->heartbeat_timeout_ms < HEARTBEAT_TIMEOUT_MIN_MS)) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the hello asks for an impossible timeout");
    }
    return UCOMM_OK;
}
