// An allocator of host memory whose hooks keep count, and can run out.
#ifndef TEST_LEDGER_H
#define TEST_LEDGER_H

#include "check.h"

// It must not move while it is open.
typedef struct ledger {
    ucomm_allocator *allocator;
    size_t room;     // The most blocks out at once. It starts without a limit.
    size_t requests; // Granted or not.
    size_t blocks;   // Out now.
    size_t mistakes; // Requests for nothing, and blocks that came back with another size.
    uint8_t *latest; // The block given out last, until it is back. It starts zeroed.
} ledger;

void ledger_open(ledger *book);

// Asserts that every block has come back properly, and that the library has let go of the allocator.
void check_ledger_closes(place at, ledger *book);
#define ledger_close(book) check_ledger_closes(HERE, book)

#endif
