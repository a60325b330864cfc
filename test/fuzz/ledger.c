// A shared pool whose borrower writes anything to the ledger, and names any ticket. The lender's own records must stay
// whole, so that it has all its blocks again once that borrower has gone.
#include "base/process.h"
#include "fuzz.h"
#include "lend/lender.h"

#include <ucomm.h>

#define BLOCKS 8
#define STEP_SIZE 3

static ucomm_allocator *allocator;
static struct lent_message *sends[BLOCKS];

static void lend(struct shared_pool *pool, struct borrower *borrower, struct lent_message **send)
{
    void *block;
    if (*send == NULL && ucomm_allocate(allocator, ARENA_GRAIN, &block) == UCOMM_OK) {
        REQUIRE(lent_message_create(pool, block, ARENA_GRAIN, send) == UCOMM_OK);
        REQUIRE(lent_message_offer(*send, borrower));
        REQUIRE(ucomm_free(allocator, block, ARENA_GRAIN) == UCOMM_OK);
    }
}

static void end_send(struct lent_message **send)
{
    if (*send != NULL) {
        lent_message_end_send(*send);
        *send = NULL;
    }
}

static void step(struct shared_pool *pool, struct borrower *borrower, const uint8_t *data)
{
    struct ledger *ledger = pool->ledger;
    uint32_t slot = data[1] < 128 ? data[1] % (2U * BLOCKS) : data[1] * 257U;
    struct ticket ticket = {pool->lent.last_ticket - data[2], slot};
    switch (data[0] % 8) {
    case 0:
    case 1:
        lend(pool, borrower, &sends[data[1] % BLOCKS]);
        break;
    case 2:
        end_send(&sends[data[1] % BLOCKS]);
        break;
    case 3:
        ledger_take(ledger, ticket);
        break;
    case 4:
        ledger_release(ledger, (struct ticket){ticket.number, slot % LEDGER_SLOTS});
        break;
    case 5:
        ledger->slots[slot % LEDGER_SLOTS] = ticket.number;
        break;
    default:
        memset((void *)&ledger->marked_slots[slot % COUNT_OF(ledger->marked_slots)], data[2], sizeof(uint64_t));
        memset((void *)ledger->marked_words, data[0], sizeof ledger->marked_words);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (allocator == NULL) {
        ucomm_context *context;
        REQUIRE(ucomm_context_create(NULL, &context) == UCOMM_OK);
        REQUIRE(ucomm_allocator_create_shared(context, BLOCKS * ARENA_GRAIN, &allocator) == UCOMM_OK);
    }
    struct shared_pool *pool = shared_pool_of(allocator);
    int doorbell;
    struct borrower *borrower = borrower_create(pool, &doorbell, &(struct failure){0});
    REQUIRE(borrower != NULL);
    for (size_t at = 0; at + STEP_SIZE <= size; at += STEP_SIZE) {
        step(pool, borrower, data + at);
    }
    private_close(doorbell);
    shared_pool_take_events(pool);
    for (size_t i = 0; i < BLOCKS; i++) {
        end_send(&sends[i]);
    }
    borrower_disconnect(borrower);

    void *everything;
    REQUIRE(list_is_empty(&pool->borrowers) && pool->lent.free_count == pool->lent.slots_used);
    REQUIRE(ucomm_allocate(allocator, BLOCKS * ARENA_GRAIN, &everything) == UCOMM_OK);
    REQUIRE(ucomm_free(allocator, everything, BLOCKS * ARENA_GRAIN) == UCOMM_OK);
    return 0;
}
