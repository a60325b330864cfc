// The payloads of the handshake: hello, refusal, wire status and a link's address.
#include "fuzz.h"
#include "link/setup.h"

static void check_hello(struct wire_frame frame)
{
    struct hello hello;
    struct failure failure;
    int status = hello_decode(&frame, &hello, &failure);
    if (status != UCOMM_OK) {
        bool is_refusal = status == UCOMM_E_REFUSED || status == UCOMM_E_NOT_FOUND;
        REQUIRE(status == UCOMM_E_PROTOCOL || (is_refusal && frame.type == WIRE_REFUSAL));
        REQUIRE(strchr(failure.cause, '\n') == NULL);
        return;
    }
    uint8_t first[HELLO_SIZE];
    uint8_t second[HELLO_SIZE];
    struct wire_frame encoded = hello_encode(&hello, first);
    REQUIRE(hello_decode(&encoded, &hello, &failure) == UCOMM_OK);
    hello_encode(&hello, second);
    REQUIRE(memcmp(first, second, HELLO_SIZE) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wire_frame frame = {
        .length = (uint32_t)size, .word = load_le((const uint8_t *)"libucomm", 8), .payload = data};
    frame.type = WIRE_HELLO;
    check_hello(frame);
    frame.type = WIRE_REFUSAL;
    check_hello(frame);

    struct failure failure;
    wire_status_decode(&frame, UCOMM_E_REFUSED, (const int[]){UCOMM_E_NOT_FOUND, 0}, "no", &failure);
    REQUIRE(failure.status == UCOMM_E_REFUSED || failure.status == UCOMM_E_NOT_FOUND);
    REQUIRE(strchr(failure.cause, '\n') == NULL);

    const uint8_t *address;
    if (link_address_decode(&frame, 0, &address, &failure) == UCOMM_OK) {
        REQUIRE(address > data && address < data + size);
    }
    return 0;
}
