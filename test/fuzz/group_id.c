// Group ids, and the frames that a stranger can send to a meeting or a rank: refused, or read within their limits.
#include "fuzz.h"
#include "group/bootstrap/codec.h"
#include "group/bootstrap/manifest.h"
#include "group/collective/signature.h"

#include <string.h>

#define ID_BYTES_MAX 250

static void check_meeting(const char *text)
{
    struct address address;
    struct failure failure;
    if (meeting_parse(text, &address, &failure) != UCOMM_OK) {
        REQUIRE(failure.status == UCOMM_E_INVALID);
        REQUIRE(strstr(failure.cause, "group id") != NULL || strstr(failure.cause, "address") != NULL);
    } else {
        REQUIRE(address.known.count <= ADDRESS_LIST_MAX);
        REQUIRE((address.listener_id != 0) == (strchr(text, ':') == NULL));
    }
}

// With the right size and checksum, which no fuzzer would hit on.
static void check_sealed_id(const uint8_t *data, size_t size)
{
    uint8_t bytes[ID_BYTES_MAX] = {0};
    char text[UCOMM_GROUP_ID_MAX] = "group-ucomm-";
    size = smaller(size, sizeof bytes - 8);
    memcpy(bytes, data, size);
    bytes[1] = (uint8_t)(size + 8);
    store_le(bytes + size, 8, checksum(bytes, size));
    for (size_t i = 0; i < size + 8; i++) {
        text_add_item(text, sizeof text, "", "%02x", bytes[i]);
    }
    check_meeting(text);
}

// A manifest that is made from any decree can be read, and any bytes that can be read have such a manifest's places.
static void check_decree(const uint8_t *data, size_t size)
{
    static uint8_t infos[8][RANK_INFO_AT_ADDRESS + 1];
    struct manifest old = {.bytes = (uint8_t *)data, .length = size};
    if (manifest_parse(&old)) {
        REQUIRE(old.size <= old.places && directory_info(&old.directory, old.size) == data + size);
    }
    struct manifest manifest;
    struct failure failure;
    const struct predecessor eight = {1, &(struct manifest){0}, &(struct directory){infos[0], sizeof infos[0]}, 8};
    if (decree_is_valid(data, size, 1) && data[0] != 0) {
        REQUIRE(manifest_create(&manifest, &eight, data, size, &failure) == UCOMM_OK);
        REQUIRE(manifest_parse(&manifest) && manifest.size >= __builtin_popcount(data[0]));
        free(manifest.bytes);
    }
}

static void check_frame(struct wire_frame frame)
{
    struct greeting greeting = {.size = 1};
    uint8_t bytes[GREETING_MAX];
    struct fault fault;
    if (fault_decode(&frame, 1000, &fault)) {
        REQUIRE(fault.failure.status < 0 && fault.culprit >= UCOMM_NO_RANK && fault.culprit < 1000);
        REQUIRE(fault_encode(&fault).word == frame.word && strchr(fault.failure.cause, '\n') == NULL);
    }
    struct promise promise;
    struct wire_frame present = frame;
    present.type = GROUP_PROMISE;
    if (promise_decode(&present, 3, &promise) && promise.accepted != 0) {
        REQUIRE(promise.decree_size >= 3 && promise.decree + promise.decree_size == frame.payload + frame.length);
    }
    struct contacts contacts;
    present.type = GROUP_CONTACTS;
    if (contacts_decode(&present, &contacts)) {
        REQUIRE(contacts.infos + (size_t)contacts.count * contacts.info_size <= frame.payload + frame.length);
    }
    check_decree(frame.payload, frame.length);
    char call[SIGNATURE_TEXT_MAX];
    signature_describe(frame.word, call);
    REQUIRE(call[0] != '\0');

    frame.type = GROUP_GREETING;
    frame.word = greeting_encode(&greeting, bytes).word;
    if (greeting_decode(&frame, &greeting)) {
        REQUIRE(greeting.rank >= 0 && greeting.rank < greeting.size && greeting.size <= UCOMM_GROUP_SIZE_MAX);
        struct wire_frame again = greeting_encode(&greeting, bytes);
        // A prepare ends in a text, which is cut and escaped.
        size_t exact = greeting.purpose == TO_PREPARE ? 52 : frame.length;
        REQUIRE(again.length >= exact && memcmp(again.payload, frame.payload, exact) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    check_meeting(text);
    free(text);
    if (size >= 8) {
        check_sealed_id(data, size);
        check_frame((struct wire_frame){
            .type = GROUP_FAULT, .word = load_le(data, 8), .length = (uint32_t)size - 8, .payload = data + 8});
    }
    return 0;
}
