/* A shared pool: an allocator whose memory peers on this host can map. The ledger and the blocks are a memfd each, so
 * that peers can be kept from writing the blocks.
 *
 * A block is free once its owner has freed it and it has no holds. Each lent message holds its block: first for the
 * send, and then for the borrower, if that has taken it. Releases are collected whenever a block is wanted, so the pool
 * needs no worker. Everything here is safe from any thread.
 */
#ifndef UCOMM_LEND_SHARED_POOL_H
#define UCOMM_LEND_SHARED_POOL_H

#include "lend/ledger.h"
#include "memory/arena.h"
#include "memory/pool.h"
#include "memory/shared_memory.h"

/* The operations that wait for room. Only the thread of `worker` uses the rest. */
struct room_queue {
    _Atomic(ucomm_worker *) worker; /* NULL while none waits */
    size_t
        callbacks_due; /* the queue is that worker's until they have run, since its turn touches the poller till then */
    struct list operations;
    struct poller poller;
    struct watch events;
    uint64_t returns_seen;
};

struct shared_pool {
    struct pool pool;
    ucomm_context *context;
    struct shared_memory blocks; /* both are shared, or neither */
    struct shared_memory ledger_memory;
    struct ledger *ledger;
    int wake_fd;              /* an eventfd, by which this process's threads wake the worker that waits */
    int events_fd;            /* an epoll descriptor, for that and the borrowers' doorbells */
    _Atomic uint64_t returns; /* how often a block has become free */
    atomic_bool is_destroyed; /* only the lock and the borrowers are left */
    struct room_queue queue;

    pthread_mutex_t lock; /* for the rest */
    struct arena arena;
    size_t blocks_owned;
    struct list borrowers; /* the struct is freed with the last, once it is destroyed */
    size_t doorbells;      /* how many of them have one */
    struct lent_table {
        struct lent_message **by_slot;
        uint16_t *free_slots; /* a stack, so that few of the ledger's pages are in use */
        uint32_t free_count;
        uint32_t slots_used; /* ever */
        uint64_t last_ticket;
    } lent;
};

/* NULL for any other allocator. */
struct shared_pool *shared_pool_of(const ucomm_allocator *allocator);

/* Returns whether there was room. The block is NULL if there was none, or if out of memory. It does not look for
 * borrowers that have exited, which takes a system call. */
bool shared_pool_take(struct shared_pool *pool, size_t size, void **block);

/* Answers the doorbells, and takes back what borrowers that have exited were holding. It is only for the worker that
 * waits, which would otherwise miss a wake-up. */
void shared_pool_take_events(struct shared_pool *pool);

/* For lender.c, under the lock. */
void shared_pool_release_hold(struct shared_pool *pool, struct arena_block *block);
void shared_pool_wake(const struct shared_pool *pool);

/* Unlocks the pool, and frees it if it has been destroyed and has no borrower. */
void shared_pool_unlock(struct shared_pool *pool);

#endif
