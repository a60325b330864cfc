/* Flow control of eager messages and of the byte stream. It does no I/O.
 *
 * The sender starts with the receiver's limit. At any time, each byte of that is with the sender, on its way, held by
 * an unexpected message, or owed back.
 */
#ifndef UCOMM_MESSAGE_CREDIT_H
#define UCOMM_MESSAGE_CREDIT_H

#include "base/assertion.h"

#include <stdbool.h>
#include <stdint.h>

/* Covers what a queued message takes besides its bytes, so that empty ones are bounded too. Part of the wire format. */
#define CREDIT_PER_MESSAGE 128

/* Bounds the unexpected messages that use rendezvous. Part of the wire format. */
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

/* Of a message whose frame has a payload of that length. A byte of the stream costs 1. */
static inline uint64_t credit_cost(uint64_t length)
{
    return length + CREDIT_PER_MESSAGE;
}

static inline uint64_t credit_left(const struct tx_credit *credit)
{
    return credit->limit - credit->spent;
}

static inline void credit_spend(struct tx_credit *credit, uint64_t cost)
{
    ASSERT(cost <= credit_left(credit));
    credit->spent += cost;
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

/* Returns false if the peer did not have that much. */
static inline bool credit_hold(struct rx_credit *credit, uint64_t cost)
{
    if (cost > credit->limit - credit->held - credit->owed) {
        return false;
    }
    credit->held += cost;
    return true;
}

static inline void credit_release(struct rx_credit *credit, uint64_t cost)
{
    ASSERT(cost <= credit->held);
    credit->held -= cost;
    credit->owed += cost;
}

/* Credit goes back in lumps. Nothing waits for the remainder: a sender without credit uses rendezvous instead. */
static inline bool credit_is_due(const struct rx_credit *credit)
{
    return credit->owed > credit->limit / 4;
}

#endif
