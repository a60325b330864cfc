#include "lend/lender.h"

#include "base/process.h"

#include <errno.h>
#include <stdlib.h>

#define EVENTS_AT_ONCE 16
#define RINGS_AT_ONCE 512

/* Closing alone would leave it in the epoll set while a child that has yet to call exec has a copy. */
static void close_doorbell(struct borrower *borrower)
{
    if (borrower->doorbell >= 0) {
        epoll_ctl(borrower->pool->events_fd, EPOLL_CTL_DEL, borrower->doorbell, NULL);
        private_close(borrower->doorbell);
        borrower->doorbell = -1;
        borrower->pool->doorbells--;
    }
}

static void free_borrower_if_done(struct borrower *borrower)
{
    if (!borrower->is_connected && list_is_empty(&borrower->messages)) {
        close_doorbell(borrower);
        list_remove(&borrower->node);
        free(borrower);
    }
}

static int open_doorbell(struct borrower *borrower, int *far_end, struct failure *failure)
{
    int ends[2];
    if (private_socket_pair(ends) != 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_NO_RESOURCE, "cannot open a socket");
    }
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = borrower};
    if (process_is_in_reserve(ends[0])) {
        failure_record(failure, UCOMM_E_NO_RESOURCE, DESCRIPTORS_ARE_SHORT);
    } else if (epoll_ctl(borrower->pool->events_fd, EPOLL_CTL_ADD, ends[0], &event) != 0) {
        failure_record_errno(failure, errno, UCOMM_E_NO_RESOURCE, "cannot watch a socket");
    } else {
        borrower->doorbell = ends[0];
        borrower->pool->doorbells++;
        *far_end = ends[1];
        return UCOMM_OK;
    }
    private_close(ends[0]);
    private_close(ends[1]);
    return failure_status(failure);
}

struct borrower *borrower_create(struct shared_pool *pool, int *far_end, struct failure *failure)
{
    struct borrower *borrower = malloc(sizeof *borrower);
    if (borrower == NULL) {
        (void)FAIL_NO_MEMORY(failure);
        return NULL;
    }
    *borrower = (struct borrower){.pool = pool, .is_connected = true};
    list_init(&borrower->messages);
    pthread_mutex_lock(&pool->lock);
    /* A pool that always has room has no other cause to look, and would keep a descriptor for each that has gone. */
    lender_collect(pool);
    lender_answer_doorbells(pool);
    if (open_doorbell(borrower, far_end, failure) == UCOMM_OK) {
        list_append(&pool->borrowers, &borrower->node);
    } else {
        free(borrower);
        borrower = NULL;
    }
    pthread_mutex_unlock(&pool->lock);
    return borrower;
}

void borrower_disconnect(struct borrower *borrower)
{
    struct shared_pool *pool = borrower->pool;
    pthread_mutex_lock(&pool->lock);
    if (!list_is_empty(&borrower->messages)) {
        lender_collect(pool);
    }
    borrower->is_connected = false;
    free_borrower_if_done(borrower);
    shared_pool_unlock(pool);
}

int lent_message_create(struct shared_pool *pool, const void *payload, size_t length, struct lent_message **message)
{
    struct lent_message *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *made = (struct lent_message){.pool = pool, .offset = (uintptr_t)payload - (uintptr_t)pool->blocks.data};
    pthread_mutex_lock(&pool->lock);
    made->block = arena_hold(&pool->arena, made->offset, length);
    pthread_mutex_unlock(&pool->lock);
    if (made->block == NULL) {
        free(made);
        return FAIL_CALL(
            UCOMM_E_INVALID,
            "the %zu bytes at %p cannot be lent: they are not within one allocated block of host_allocator", length,
            payload);
    }
    *message = made;
    return UCOMM_OK;
}

bool lent_message_offer(struct lent_message *message, struct borrower *borrower)
{
    struct shared_pool *pool = message->pool;
    struct lent_table *lent = &pool->lent;
    pthread_mutex_lock(&pool->lock);
    if (lent->free_count == 0) {
        lender_collect(pool); /* one block may be lent again and again, with no allocation in between */
    }
    if (lent->free_count == 0 && lent->slots_used == LEDGER_SLOTS) {
        lender_answer_doorbells(pool);
    }
    bool has_slot = lent->free_count > 0 || lent->slots_used < LEDGER_SLOTS;
    if (has_slot) {
        lent->last_ticket += 2;
        message->ticket.number = lent->last_ticket;
        message->ticket.slot = lent->free_count > 0 ? lent->free_slots[--lent->free_count] : lent->slots_used++;
        message->borrower = borrower;
        lent->by_slot[message->ticket.slot] = message;
        list_append(&borrower->messages, &message->node);
        ledger_offer(pool->ledger, message->ticket);
    }
    pthread_mutex_unlock(&pool->lock);
    return has_slot;
}

/* Leaves its borrower for the caller to free. */
static void free_message(struct lent_message *message)
{
    struct shared_pool *pool = message->pool;
    if (message->borrower != NULL) {
        pool->lent.by_slot[message->ticket.slot] = NULL;
        pool->lent.free_slots[pool->lent.free_count++] = (uint16_t)message->ticket.slot;
        list_remove(&message->node);
    }
    shared_pool_release_hold(pool, message->block);
    free(message);
}

bool lent_message_end_send(struct lent_message *message)
{
    struct shared_pool *pool = message->pool;
    struct borrower *borrower = message->borrower;
    pthread_mutex_lock(&pool->lock);
    bool is_taken = borrower != NULL && !ledger_withdraw(pool->ledger, message->ticket);
    if (is_taken && borrower->doorbell >= 0 && !ledger_is_released(pool->ledger, message->ticket)) {
        message->is_leased = true;
    } else {
        free_message(message);
    }
    if (borrower != NULL) {
        free_borrower_if_done(borrower);
    }
    pthread_mutex_unlock(&pool->lock);
    return is_taken;
}

/* A message whose send has yet to end is left to lent_message_end_send. */
static void look_at_slot(uint32_t slot, void *arg)
{
    struct shared_pool *pool = arg;
    struct lent_message *message = slot < pool->lent.slots_used ? pool->lent.by_slot[slot] : NULL;
    if (message != NULL && message->is_leased && ledger_is_released(pool->ledger, message->ticket)) {
        struct borrower *borrower = message->borrower;
        free_message(message);
        free_borrower_if_done(borrower);
    }
}

void lender_collect(struct shared_pool *pool)
{
    ledger_collect(pool->ledger, look_at_slot, pool);
}

static void borrower_has_gone(struct borrower *borrower)
{
    close_doorbell(borrower);
    LIST_FOR_EACH (node, &borrower->messages) {
        struct lent_message *message = CONTAINER_OF(node, struct lent_message, node);
        if (message->is_leased) {
            free_message(message);
        }
    }
    free_borrower_if_done(borrower);
}

/* A socket that has ended may still have rings to read. */
static void answer(struct borrower *borrower, uint32_t events)
{
    uint8_t rings[RINGS_AT_ONCE];
    if ((events & EPOLLHUP) != 0 || recv(borrower->doorbell, rings, sizeof rings, 0) == 0) {
        borrower_has_gone(borrower);
    }
}

/* epoll reports ready descriptors in turn, so the bound leaves none out, even if some never stop ringing. */
void lender_answer_doorbells(struct shared_pool *pool)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    size_t most = pool->doorbells;
    bool has_rung = false;
    int count = EVENTS_AT_ONCE;
    for (size_t taken = 0; count == EVENTS_AT_ONCE && taken <= most; taken += EVENTS_AT_ONCE) {
        count = epoll_wait(pool->events_fd, events, EVENTS_AT_ONCE, 0);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr != NULL) {
                answer(events[i].data.ptr, events[i].events);
                has_rung = true;
            }
        }
    }
    if (has_rung) {
        shared_pool_wake(pool); /* the ring was meant for the worker that waits, which may be another thread's */
    }
}

void lender_forget_all(struct shared_pool *pool)
{
    LIST_FOR_EACH (node, &pool->borrowers) {
        borrower_has_gone(CONTAINER_OF(node, struct borrower, node));
    }
}
