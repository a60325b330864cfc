// Accesses and keys that must be refused, which test/rdma tries too.
#ifndef TEST_RMA_MISTAKES_H
#define TEST_RMA_MISTAKES_H

#include "site.h"

// A site whose region holds a pattern. Its close asserts that the target lives, and that nothing has reached it.
void open_patterned(site *at, const setup *given);
void close_unchanged(site *at);

// Changes a byte of a key and mends its checksum, as docs/wire.md describes it, so that only the target can tell.
ucomm_remote *import_altered(site *at, const uint8_t *original, size_t index, uint8_t value, int expected);

void an_access_outside_the_region_is_refused(const setup *given);
void each_access_needs_its_right(const setup *given);
void a_damaged_key_is_refused(const setup *given);
void the_target_checks_what_a_key_claims(const setup *given);
void a_stale_or_foreign_key_is_refused(const setup *given);

#endif
