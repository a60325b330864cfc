// The checked-in bytes of records.txt, whose opening comment gives the notation.
#ifndef TEST_FORMATS_RECORDS_H
#define TEST_FORMATS_RECORDS_H

#include "support/messages.h"

#define RECORD_MAX 512

typedef struct bytes {
    uint8_t *data; // In scratch memory, with zeros after it up to RECORD_MAX.
    size_t length;
} bytes;

// The record, with what has been noted of its varying bytes.
bytes record_bytes(const char *name);

// Asserts that these are the record's bytes, and notes those that vary.
void assert_record(const char *name, bytes actual);

void note(const char *name, const void *data, size_t length);
const uint8_t *noted(const char *name);
void forget_notes(void);

// FNV-1a.
uint64_t checksum_of(bytes some);

// The last 8 bytes are the checksum of the others.
void assert_checksum(bytes stored);

// The bytes that a worker address or a group id spells.
bytes address_bytes(const char *text);

#endif
