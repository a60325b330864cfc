/* The lender's records: which messages of a shared pool are out, and with whom.
 *
 * A borrower's record outlives its connection for as long as it has a lease, because it can go on reading. Only the
 * ledger or the end of its doorbell ends a lease.
 *
 * A *doorbell* is a socket pair, of which the borrower's view of the pool has one end. A byte on it wakes the lender,
 * and it ends when the view is freed or its process exits. Unlike a socket's name or a process id, it works across
 * namespaces.
 */
#ifndef UCOMM_LEND_LENDER_H
#define UCOMM_LEND_LENDER_H

#include "lend/shared_pool.h"

/* One endpoint's peer, as one pool knows it. */
struct borrower {
    struct shared_pool *pool;

    /* Under the pool's lock. */
    struct list node;
    struct list messages; /* that it has been offered, or has taken */
    int doorbell;         /* -1 once it has ended */
    bool is_connected;
};

struct lent_message {
    struct shared_pool *pool;
    struct arena_block *block;
    size_t offset;             /* of the payload, among the blocks */
    struct borrower *borrower; /* NULL until it is offered */
    struct ticket ticket;

    /* Under the pool's lock. */
    struct list node;
    bool is_leased; /* its send has ended, and the borrower has it */
};

/* Gives the borrower's end of the doorbell, as a private descriptor for the caller to close. Returns NULL, having
 * recorded why, if it cannot. */
struct borrower *borrower_create(struct shared_pool *pool, int *far_end, struct failure *failure);

/* For the end of its connection. The pool may have been destroyed. */
void borrower_disconnect(struct borrower *borrower);

/* Holds the block that has the payload. Failure is recorded as the call's. */
int lent_message_create(struct shared_pool *pool, const void *payload, size_t length, struct lent_message **message);

/* Gives it a ticket. Returns false if the ledger is full. */
bool lent_message_offer(struct lent_message *message, struct borrower *borrower);

/* For the end of its send, which must not use it again. Returns whether the borrower has taken it. */
bool lent_message_end_send(struct lent_message *message);

/* For shared_pool.c, under the lock. */
void lender_collect(struct shared_pool *pool);
void lender_answer_doorbells(struct shared_pool *pool); /* also takes back what those that have ended were holding */
void lender_forget_all(struct shared_pool *pool);

#endif
