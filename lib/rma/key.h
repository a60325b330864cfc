/* A key as it travels. See docs/wire.md. */
#ifndef UCOMM_RMA_KEY_H
#define UCOMM_RMA_KEY_H

#include "base/failure.h"
#include "ucomm/rma.h"

#include <stdbool.h>

#define ALL_RIGHTS (UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC)

struct key {
    uint64_t id;
    uint64_t length; /* of the range that it gives */
    uint8_t rights;
    bool is_on_device;
};

/* Writes UCOMM_KEY_SIZE bytes. */
void key_write(const struct key *key, uint8_t *bytes);
int key_parse(const uint8_t *bytes, size_t size, struct key *key, struct failure *failure);

static inline bool rights_allow_writing(unsigned rights)
{
    return (rights & (UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC)) != 0;
}

/* Of the lowest one that is set. */
static inline const char *rights_name_first(unsigned rights)
{
    return (rights & UCOMM_ACCESS_READ) != 0    ? "UCOMM_ACCESS_READ"
           : (rights & UCOMM_ACCESS_WRITE) != 0 ? "UCOMM_ACCESS_WRITE"
                                                : "UCOMM_ACCESS_ATOMIC";
}

#endif
