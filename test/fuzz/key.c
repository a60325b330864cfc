// Keys as they travel: refused with a cause, or read so that writing them again gives the same bytes.
#include "rma/key.h"
#include "base/bytes.h"
#include "fuzz.h"

static void check(const uint8_t *bytes, size_t size)
{
    struct key key;
    struct failure failure;
    if (key_parse(bytes, size, &key, &failure) != UCOMM_OK) {
        REQUIRE(failure.status == UCOMM_E_INVALID && strstr(failure.cause, "key") != NULL);
        return;
    }
    uint8_t again[UCOMM_KEY_SIZE];
    key_write(&key, again);
    REQUIRE(size == sizeof again && memcmp(again, bytes, size) == 0);
    REQUIRE(key.length <= PTRDIFF_MAX && (key.rights & ~ALL_RIGHTS) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check(data, size);

    // Random bytes never have the right checksum, so they also serve as changes to a good key, which is then mended.
    uint8_t mended[UCOMM_KEY_SIZE];
    key_write(&(struct key){.id = 1, .length = 1, .rights = UCOMM_ACCESS_READ}, mended);
    for (size_t i = 0; i + 1 < size; i += 2) {
        mended[data[i] % sizeof mended] = data[i + 1];
    }
    store_le(mended + sizeof mended - 8, 8, checksum(mended, sizeof mended - 8));
    check(mended, sizeof mended);
    return 0;
}
