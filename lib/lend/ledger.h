/* A ledger is the only part of a shared pool's memory that borrowers can write. It records who has each lent
 * message, so that neither side needs the other's loop, or a connection, to give up or to release.
 *
 * A lent message has a slot, and a ticket that the pool never uses again. The slot's word moves like this:
 *
 *   0 -> ticket             The lender offers the message.
 *   ticket -> 0             The lender withdraws it, or
 *   ticket -> ticket + 1    the borrower takes it. Both compare and swap, so exactly one of them wins.
 *   ticket + 1 -> 0         The borrower releases it.
 *
 * A release then marks the slot in a bitmap, which spares the lender a search, and rings the borrower's doorbell if the
 * lender sleeps. The marks are only hints, and no release depends on another, so a borrower may stop or die at any
 * point.
 *
 * Every access is sequentially consistent. So the lender's writes to a block come before the borrower's reads, and
 * those before the block's reuse. And of a lender that sets `is_awaited` and then looks for marks, and a borrower that
 * marks and then reads `is_awaited`, at least one sees what the other did.
 */
#ifndef UCOMM_LEND_LEDGER_H
#define UCOMM_LEND_LEDGER_H

#include "base/bytes.h"

#include <stdatomic.h>
#include <stdbool.h>

/* These and the struct are the wire format. The size is a multiple of every page size. */
#define LEDGER_SLOTS 32768U
#define LEDGER_SIZE (320 * KIB)
#define LEDGER_WORD_BITS 64U

struct ledger {
    _Atomic uint64_t marked_words[LEDGER_SLOTS / LEDGER_WORD_BITS / LEDGER_WORD_BITS];
    _Atomic uint64_t marked_slots[LEDGER_SLOTS / LEDGER_WORD_BITS];
    _Atomic uint64_t slots[LEDGER_SLOTS];
    _Atomic uint64_t is_awaited;
};

_Static_assert(sizeof(struct ledger) <= LEDGER_SIZE, "it must fit its memfd");

struct ticket {
    uint64_t number; /* even, and not 0 */
    uint32_t slot;
};

/* For the lender. Withdrawing fails if the borrower has taken the message; only then can it be released. */
void ledger_offer(struct ledger *ledger, struct ticket ticket);
bool ledger_withdraw(struct ledger *ledger, struct ticket ticket);
bool ledger_is_released(const struct ledger *ledger, struct ticket ticket);

bool ledger_has_marks(const struct ledger *ledger);

/* Clears the marks, and reports each. */
void ledger_collect(struct ledger *ledger, void (*marked)(uint32_t slot, void *arg), void *arg);

/* For the borrower. The ticket may be any that a peer has sent. */
bool ledger_take(struct ledger *ledger, struct ticket ticket);

/* Returns whether the doorbell must be rung. */
bool ledger_release(struct ledger *ledger, struct ticket ticket);

#endif
