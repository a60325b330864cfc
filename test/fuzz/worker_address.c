// Worker addresses, given the size and the checksum that random bytes would never have. Each is only parsed: it is
// refused with a cause, or yields a listener and well-formed hosts.
#include "base/bytes.h"
#include "fuzz.h"
#include "net/address.h"

#define CHECKSUM_SIZE 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t bytes[UINT8_MAX] = {0};
    size = smaller(size, sizeof bytes - CHECKSUM_SIZE);
    copy_bytes(bytes, data, size);
    size = larger(size, 2);
    bool is_lower_case = bytes[1] % 2 == 0;
    bytes[1] = (uint8_t)(size + CHECKSUM_SIZE);
    store_le(bytes + size, CHECKSUM_SIZE, checksum(bytes, size));
    char text[sizeof "ucomm-" + 2 * sizeof bytes] = "ucomm-";
    for (size_t i = 0; i < bytes[1]; i++) {
        snprintf(text + strlen("ucomm-") + 2 * i, sizeof "ff", is_lower_case ? "%02x" : "%02X", bytes[i]);
    }

    struct address address;
    struct failure failure;
    if (address_parse(text, &address, &failure) != UCOMM_OK) {
        REQUIRE(failure.status == UCOMM_E_INVALID && strstr(failure.cause, "address") != NULL);
        return 0;
    }
    REQUIRE(address.listener_id != 0 && address.text[0] != '\0' && address.known.count <= ADDRESS_LIST_MAX);
    REQUIRE(!address.is_unix || (unix_path_check(address.path) == NULL && address_open_choice(&address) == NULL));
    for (size_t i = 0; i < address.known.count; i++) {
        REQUIRE(socket_address_port(&address.known.items[i]) == address.port);
    }
    return 0;
}
