// Addresses as users write them: refused with a cause, or read so that printing and reading again changes nothing.
#include "net/address.h"
#include "fuzz.h"
#include "net/worker_address.h"
#include "ucomm/listener.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct address address;
    struct failure failure;
    if (address_parse(text, &address, &failure) != UCOMM_OK) {
        REQUIRE(failure.status == UCOMM_E_INVALID && strstr(failure.cause, "address") != NULL);
    } else if (address.is_unix && address.listener_id == 0) {
        struct address again;
        REQUIRE((address.path[0] == '/' || address.path[0] == '@') && strlen(address.text) < UNIX_TEXT_MAX);
        REQUIRE(address_parse(address.text, &again, &failure) == UCOMM_OK);
        REQUIRE(again.is_unix && strcmp(again.path, address.path) == 0);
        if (address_open_choice(&address) == NULL) {
            char stored[UCOMM_WORKER_ADDRESS_MAX];
            worker_address_format_unix(address.path, 1, stored);
            REQUIRE(address_parse(stored, &again, &failure) == UCOMM_OK && strcmp(again.text, address.text) == 0);
        }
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
