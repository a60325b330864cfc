/* Bounds the bytes that a sender may send unasked. It does no I/O.
 *
 * The sender starts with the receiver's limit. Every byte of it is, at any time, with the sender, on its way, held by
 * an unclaimed message, or owed back.
 */
#ifndef UCOMM_MESSAGE_CREDIT_H
#define UCOMM_MESSAGE_CREDIT_H

#include <stdbool.h>
#include <stdint.h>

/* Covers what a queued message takes besides its bytes, so that empty ones are bounded too. Part of the wire format. */
#define CREDIT_PER_MESSAGE 128

/* Offers that have not been answered. Part of the wire format. */
#define OFFERS_MAX 1024

struct credit_purse {
    uint64_t limit;
    uint64_t spent;
};

struct credit_ledger {
    uint64_t limit;
    uint64_t held;
    uint64_t owed;
};

static inline uint64_t credit_cost(uint64_t length)
{
    return length + CREDIT_PER_MESSAGE;
}

static inline bool credit_can_spend(const struct credit_purse *purse, uint64_t length)
{
    return credit_cost(length) <= purse->limit - purse->spent;
}

static inline void credit_spend(struct credit_purse *purse, uint64_t length)
{
    purse->spent += credit_cost(length);
}

/* Returns false if the peer gives back more than was spent. */
static inline bool credit_regain(struct credit_purse *purse, uint64_t amount)
{
    if (amount > purse->spent) {
        return false;
    }
    purse->spent -= amount;
    return true;
}

/* Returns false if the peer had no credit for such a message. */
static inline bool credit_hold(struct credit_ledger *ledger, uint64_t length)
{
    if (credit_cost(length) > ledger->limit - ledger->held - ledger->owed) {
        return false;
    }
    ledger->held += credit_cost(length);
    return true;
}

static inline void credit_release(struct credit_ledger *ledger, uint64_t length)
{
    ledger->held -= credit_cost(length);
    ledger->owed += credit_cost(length);
}

/* It goes back in lumps. Nothing waits for the remainder: a sender without credit offers its message instead. */
static inline bool credit_is_due(const struct credit_ledger *ledger)
{
    return ledger->owed > ledger->limit / 4;
}

#endif
