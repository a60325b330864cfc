/* Flow control. Each channel has two accounts: one for eager messages or the byte stream, and one for announcements.
 *
 * The receiver sets an account's *window*. At any time, each byte of that is with the sender or on its way, held by a
 * message, or owed back. A window starts at a small floor, and all of it beyond the floor is taken from the context's
 * budget.
 *
 * - A sender that lacks credit sends CREDIT_REQUEST, and the window grows, as far as its limit and the budget allow.
 * - While the budget has plenty, a window that is in use grows without that.
 * - While the budget is short, a window shrinks to the budget's free room, by keeping back what is owed.
 * - An idle sender is then sent CREDIT_RECALL, and answers with CREDIT_RETURN.
 */
#ifndef UCOMM_MESSAGE_CREDIT_H
#define UCOMM_MESSAGE_CREDIT_H

#include "connection/lane.h"

/* The numbers in this header are part of the wire format. */
enum credit_kind {
    CREDIT_FOR_DATA = 0,
    CREDIT_FOR_RTS = 1,
    CREDIT_KINDS
};

/* These cover what a queued message takes besides its bytes, so that empty ones are bounded too. */
#define CREDIT_PER_MESSAGE 128
#define CREDIT_PER_RTS 256
#define CREDIT_PER_ENVELOPE 96

/* The limit of an account that needs none, since all that it pays for was asked for. */
#define CREDIT_UNLIMITED (UINT64_C(1) << 62)

/* A channel with first credit gets this much less of it for announcements. */
#define CREDIT_DATA_PER_RTS 16

struct tx_credit {
    uint64_t left;
    uint64_t asked;          /* the need in a CREDIT_REQUEST that no CREDIT has followed, or 0 */
    uint64_t return_ends_at; /* the lane's `control_written` once the last CREDIT_RETURN has gone */
};

struct rx_credit {
    uint64_t window;
    uint64_t held;
    uint64_t owed;
    uint64_t lump; /* credit_settle is called when more than this is owed; CREDIT_IS_DUE until CREDIT has gone */

    uint64_t floor;
    uint64_t limit;
    uint64_t need;     /* the cost of what the sender waits to send, or 0 */
    uint64_t received; /* plus `owed`, this is the cost of all that has been received */
    uint64_t last_use;
    bool is_recalled;
    enum credit_kind kind;
    struct lane *lane;
    struct budget_request request;
    struct budget_holder holder;
};

#define CREDIT_IS_DUE UINT64_MAX

static inline uint64_t credit_floor(enum credit_kind kind, uint64_t limit)
{
    return kind == CREDIT_FOR_RTS ? 2 * KIB : smaller(limit, 4 * KIB);
}

/* `frames` is 0 unless the sender chose them. A byte of the stream costs 1. */
static inline uint64_t credit_cost(uint64_t length, size_t header_length, size_t frames)
{
    return CREDIT_PER_MESSAGE + length + header_length + (header_length > 0 || frames > 0 ? CREDIT_PER_ENVELOPE : 0) +
           (uint64_t)WIRE_CREDIT_PER_FRAME * frames;
}

static inline uint64_t credit_cost_of_rts(size_t header_length, size_t frames)
{
    return CREDIT_PER_RTS + header_length + (uint64_t)WIRE_CREDIT_PER_FRAME * frames;
}

static inline void credit_spend(struct tx_credit *credit, uint64_t cost)
{
    ASSERT(cost <= credit->left);
    credit->left -= cost;
}

/* Returns whether there is that much. If not, it asks for more, and the lane is then not clear. */
bool credit_ensure(struct lane *lane, struct tx_credit *accounts, enum credit_kind kind, uint64_t cost);

/* Both take an array of CREDIT_KINDS. `limit` is that of data. */
void credit_open(struct rx_credit *accounts, struct lane *lane, uint64_t limit);
void credit_close(struct rx_credit *accounts);

/* Widens the windows of new accounts, if the budget has plenty. Returns by how much for data. */
uint64_t credit_open_wide(struct rx_credit *accounts);

/* Has all that the windows have beyond their floors sent as CREDIT, for a peer that no hello has told. */
void credit_owe_beyond_floor(struct rx_credit *accounts);

/* What is with the sender, or on its way. */
static inline uint64_t credit_unspent(const struct rx_credit *credit)
{
    return credit->window - credit->held - credit->owed;
}

/* Returns false if the peer did not have that much. */
static inline bool credit_hold(struct rx_credit *credit, uint64_t cost)
{
    if (cost > credit_unspent(credit)) {
        return false;
    }
    credit->held += cost;
    return true;
}

/* Passes on what is owed: to the sender or, once the session has ended, to the budget. */
void credit_settle(struct rx_credit *credit);

/* For a message that is received as it arrives, and so is never held. The peer had that much. */
static inline void credit_pass(struct rx_credit *credit, uint64_t cost)
{
    credit->owed += cost;
    if (UNLIKELY(credit->owed > credit->lump)) {
        credit_settle(credit);
    }
}

static inline void credit_release(struct rx_credit *credit, uint64_t cost)
{
    ASSERT(cost <= credit->held);
    credit->held -= cost;
    credit_pass(credit, cost);
}

/* Counts a message that was received by rendezvous toward the credit that its sender has earned. */
void credit_note_received(struct rx_credit *credit, uint64_t length);

/* What is with the sender, or is owed to it. */
static inline uint64_t credit_set_aside(const struct rx_credit *credit)
{
    return credit->limit < CREDIT_UNLIMITED ? credit->window - credit->held : 0;
}

/* For the lane's turn. Returns false if the link is full. */
bool credit_write(struct rx_credit *accounts);

/* Returns false if the frame breaks the protocol, as one of any other type does. */
bool credit_take_frame(struct tx_credit *sending, struct rx_credit *receiving, const struct wire_frame *frame);

#endif
