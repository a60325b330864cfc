#include "rma/key.h"

#include "base/bytes.h"

#define VERSION 1

enum {
    AT_VERSION = 4,
    AT_SIZE = 5,
    AT_RIGHTS = 6,
    AT_MEMORY = 7,
    AT_ID = 8,
    AT_LENGTH = 16,
    AT_CHECKSUM = 24
};

static const uint8_t magic[AT_VERSION] = {'U', 'K', 'E', 'Y'};

_Static_assert(AT_CHECKSUM + 8 == UCOMM_KEY_SIZE, "the checksum comes last");

void key_write(const struct key *key, uint8_t *bytes)
{
    memcpy(bytes, magic, sizeof magic);
    bytes[AT_VERSION] = VERSION;
    bytes[AT_SIZE] = UCOMM_KEY_SIZE;
    bytes[AT_RIGHTS] = key->rights;
    bytes[AT_MEMORY] = key->is_on_device ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST;
    store_le(bytes + AT_ID, 8, key->id);
    store_le(bytes + AT_LENGTH, 8, key->length);
    store_le(bytes + AT_CHECKSUM, 8, checksum(bytes, AT_CHECKSUM));
}

int key_parse(const uint8_t *bytes, size_t size, struct key *key, struct failure *failure)
{
    if (size > AT_VERSION && memcmp(bytes, magic, sizeof magic) != 0) {
        return FAIL(failure, UCOMM_E_INVALID, "the key is damaged, or is not a key");
    }
    if (size > AT_VERSION && bytes[AT_VERSION] != VERSION) {
        return FAIL(failure, UCOMM_E_INVALID, "the key is damaged, or has the unknown version %u", bytes[AT_VERSION]);
    }
    if (size != UCOMM_KEY_SIZE) {
        return FAIL(failure, UCOMM_E_INVALID, "the key is %s: it has %zu bytes, not %d",
                    size < UCOMM_KEY_SIZE ? "truncated" : "too long", size, UCOMM_KEY_SIZE);
    }
    if (load_le(bytes + AT_CHECKSUM, 8) != checksum(bytes, AT_CHECKSUM)) {
        return FAIL(failure, UCOMM_E_INVALID, "the key is damaged: its checksum is wrong");
    }
    *key = (struct key){.id = load_le(bytes + AT_ID, 8),
                        .length = load_le(bytes + AT_LENGTH, 8),
                        .rights = bytes[AT_RIGHTS],
                        .is_on_device = bytes[AT_MEMORY] == UCOMM_MEMORY_CUDA};
    if (bytes[AT_SIZE] != UCOMM_KEY_SIZE || (key->rights & ~ALL_RIGHTS) != 0 || key->length > PTRDIFF_MAX ||
        (!key->is_on_device && bytes[AT_MEMORY] != UCOMM_MEMORY_HOST)) {
        return FAIL(failure, UCOMM_E_INVALID, "the key is damaged: no region is like that");
    }
    return UCOMM_OK;
}
