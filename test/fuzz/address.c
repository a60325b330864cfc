// Addresses as users write them: refused with a cause, or read so that printing and reading again changes nothing.
#include "net/address.h"
#include "fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct address address;
    struct failure failure;
    if (address_parse(text, &address, &failure) != UCOMM_OK) {
        REQUIRE(failure.status == UCOMM_E_INVALID && strstr(failure.cause, "address") != NULL);
    } else if (address.known.count > 0 && address.listener_id == 0 && strchr(address.host, '%') == NULL) {
        char printed[UCOMM_ADDRESS_MAX];
        struct address again;
        socket_address_format(&address.known.items[0], printed);
        REQUIRE(address_parse(printed, &again, &failure) == UCOMM_OK);
        REQUIRE(again.port == address.port &&
                socket_address_has_host_of(&again.known.items[0], &address.known.items[0]));
    }
    free(text);
    return 0;
}
