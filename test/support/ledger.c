#include "ledger.h"

#include <stdlib.h>

typedef struct entry {
    size_t size;
    max_align_t bytes[];
} entry;

static void *give_out(size_t size, void *arg)
{
    ledger *book = arg;
    book->requests++;
    book->mistakes += size == 0;
    if (book->blocks >= book->room) {
        return NULL;
    }
    entry *made = allocate(sizeof *made + size);
    made->size = size;
    book->blocks++;
    book->latest = (uint8_t *)made->bytes;
    return book->latest;
}

static void take_back(void *data, size_t size, void *arg)
{
    ledger *book = arg;
    entry *made = (entry *)((char *)data - offsetof(entry, bytes));
    book->mistakes += size != made->size;
    book->blocks--;
    book->latest = book->latest == data ? NULL : book->latest;
    free(made);
}

void ledger_open(ledger *book)
{
    *book = (ledger){.room = SIZE_MAX};
    assert_ok(ucomm_allocator_create(OPTIONS(allocator, .allocate = give_out, .free = take_back, .arg = book),
                                     &book->allocator));
}

void check_ledger_closes(place at, ledger *book)
{
    if (book->blocks != 0 || book->mistakes != 0) {
        fail_at(at, "the allocator has %zu blocks out, and saw %zu mistakes", book->blocks, book->mistakes);
    }
    check_status(at, ucomm_allocator_destroy(book->allocator), UCOMM_OK);
}
