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
#define RTS_UNANSWERED_MAX 1024

struct tx_credit {
    uint64_t limit;
    uint64_t spent;
};

struct rx_credit {
    uint64_t limit;
    uint64_t held;
    uint64_t owed;
};

static inline uint64_t credit_cost(uint64_t length)
{
    return length + CREDIT_PER_MESSAGE;
}

static inline bool credit_can_spend(const struct tx_credit *credit, uint64_t length)
{
    return credit_cost(length) <= credit->limit - credit->spent;
}

static inline void credit_spend(struct tx_credit *credit, uint64_t length)
{
    credit->spent += credit_cost(length);
}

/* Returns false if the peer gives back more than was spent. */
static inline bool credit_regain(struct tx_credit *credit, uint64_t amount)
{
    if (amount > credit->spent) {
        return false;
    }
    credit->spent -= amount;
    return true;
}

/* Returns false if the peer had no credit for such a message. */
static inline bool credit_hold(struct rx_credit *credit, uint64_t length)
{
    if (credit_cost(length) > credit->limit - credit->held - credit->owed) {
        return false;
    }
    credit->held += credit_cost(length);
    return true;
}

static inline void credit_release(struct rx_credit *credit, uint64_t length)
{
    credit->held -= credit_cost(length);
    credit->owed += credit_cost(length);
}

/* It goes back in lumps. Nothing waits for the remainder: a sender without credit offers its message instead. */
static inline bool credit_is_due(const struct rx_credit *credit)
{
    return credit->owed > credit->limit / 4;
}

#endif
