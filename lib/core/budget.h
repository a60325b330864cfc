/* The budget of a context: the memory that its peers can make it hold, as set by memory-limit.
 *
 * It has three shares, since a program may never receive what was sent to it, and that must not keep out the payloads
 * that its handlers are waiting for.
 *
 *   Share           For                                       At most   At least
 *   Credit          Unexpected messages and stream bytes      1/2       1/4
 *   Short payloads  Handlers' payloads of up to 1/128         1/8       1/8
 *   Long payloads   Longer ones                               5/8       3/8
 *
 * A long payload that does not fit goes in alone, when no other is held.
 *
 * The workers of a context share its budget under a lock. Each is a *member*, and is called back on its own thread.
 */
#ifndef UCOMM_CORE_BUDGET_H
#define UCOMM_CORE_BUDGET_H

#include "core/engine.h"

/* The first four draw on one share, and each leaves some of it to the next. */
enum budget_use {
    BUDGET_FIRST_CREDIT,  /* that nobody has asked for: up to a quarter */
    BUDGET_CREDIT,        /* that a sender asks for: up to three eighths */
    BUDGET_LONE_RTS,      /* to announce one message, which the program may never receive: up to seven sixteenths */
    BUDGET_EARNED_CREDIT, /* for a sender whose messages are being received */
    BUDGET_SHORT_PAYLOAD,
    BUDGET_LONG_PAYLOAD,
    BUDGET_USES
};

struct budget {
    uint64_t limit;
    pthread_mutex_t lock;
    _Atomic uint64_t credit; /* these three change only under the lock */
    _Atomic uint64_t short_payloads;
    _Atomic uint64_t long_payloads;
    _Atomic uint32_t stalls; /* how often a holder has given way */
    struct list waiting[BUDGET_USES];
    struct list members;
};

struct budget_member {
    struct budget *budget;
    struct engine *engine;
    struct list holders;
    struct list unswept; /* the holders that a sweep has yet to reach */
    struct timer sweep;
    bool is_sweeping;
    bool must_sweep_again;

    /* Under the budget's lock. */
    struct list node;
    struct list granted;
    struct task wake;
    bool is_woken;
};

/* A place in the queue for memory. */
struct budget_request {
    void (*granted)(struct budget_request *request); /* from a task; the amount has been taken */
    uint64_t amount;
    enum budget_use use;
    bool is_pending;

    /* Under the budget's lock. */
    struct budget_member *member;
    struct list node;
    bool is_granted;
};

/* Something that holds memory, and may be able to give it up. */
struct budget_holder {
    struct list node;

    /* Called each BUDGET_SWEEP_PERIOD after memory has run short, until no holder of the member returns true. */
    bool (*sweep)(struct budget_holder *holder);
};

#define BUDGET_SWEEP_PERIOD (25 * MILLISECOND)

/* The limit is the default if it is 0. */
void budget_init(struct budget *budget, uint64_t limit);

void budget_join(struct budget_member *member, struct budget *budget, struct engine *engine);

/* Its engine has refused posts and run its last task, and it has no holder or request. */
void budget_leave(struct budget_member *member);

static inline enum budget_use budget_use_for_payload(const struct budget *budget, uint64_t size)
{
    return size <= budget->limit / 128 ? BUDGET_SHORT_PAYLOAD : BUDGET_LONG_PAYLOAD;
}

/* Whether a payload may have to go in alone. */
static inline bool budget_may_be_exceeded_by(const struct budget *budget, uint64_t size)
{
    return size > budget->limit / 8 * 3;
}

/* The longest frame list, in bytes of credit, for which there is sure to be room in time. */
static inline uint64_t budget_longest_frame_list(uint64_t limit)
{
    return limit / 16;
}

/* What is free for that use. Other threads may change it at any time. */
uint64_t budget_room(const struct budget *budget, enum budget_use use);

/* Takes `most` if it can, or else what there is if that is at least `least`. Returns the amount, or 0. It does not pass
 * a payload that waits. */
uint64_t budget_take(struct budget *budget, enum budget_use use, uint64_t least, uint64_t most);
void budget_give_back(struct budget *budget, enum budget_use use, uint64_t amount);

/* Queues a request that is not pending, and has the holders of all members swept. */
void budget_wait(struct budget_member *member, struct budget_request *request, enum budget_use use, uint64_t amount);

/* Does nothing unless the request is pending. */
void budget_cancel(struct budget_request *request);

/* Whether any request for that use is queued. */
bool budget_is_awaited(struct budget *budget, enum budget_use use);

/* Whether a request for credit of any kind is queued. */
bool budget_is_credit_awaited(struct budget *budget);

/* Has the member's holders swept. */
void budget_sweep_later(struct budget_member *member);

/* Has the holders of all members swept. */
void budget_report_shortage(struct budget *budget);

#endif
