#include "lend.h"

#include <stdlib.h>

enum {
    BLOCK_ALIGNMENT = 256 /* A pool rounds each block up to this. */
};

typedef struct planned_send {
    session *run;
    void *block;
    uint64_t number;
    ucomm_callback callback;
    void *arg;
} planned_send;

struct lender {
    ucomm_allocator *pool;
    size_t pool_size;
    ucomm_op_options send_options;
    planned_send waiting[MAX_WINDOW]; /* For a block. They take their places in turn. */
    uint64_t waits_begun;
    uint64_t waits_ended;
};

void lend_free(session *run)
{
    if (run->lender && run->lender->pool) {
        ucomm_allocator_destroy(run->lender->pool);
    }
    free(run->lender);
    run->lender = NULL;
}

bool lend_prepare(session *run, size_t blocks)
{
    size_t pool_size = 0;
    if (run->size == 0 || run->size > SIZE_MAX - BLOCK_ALIGNMENT ||
        __builtin_mul_overflow((run->size + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT, blocks,
                               &pool_size)) {
        return session_no_problem(run, "--lend needs a --size that is not 0, and that fits into memory");
    }
    if (run->lender && run->lender->pool_size == pool_size) {
        return true;
    }
    lend_free(run);
    struct lender *self = run->lender = calloc(1, sizeof *self);
    if (!self) {
        return session_no_problem(run, "out of memory");
    }
    if (!session_call_ok(run,
                         ucomm_allocator_create_shared(ucomm_worker_context(run->worker), pool_size, &self->pool))) {
        return false;
    }
    self->pool_size = pool_size;
    self->send_options = (ucomm_op_options){.struct_size = sizeof self->send_options,
                                            .tag = TAG_DATA,
                                            .flags = UCOMM_SEND_LEND,
                                            .host_allocator = self->pool};
    return true;
}

static buffer view_of(const session *run, void *block)
{
    return (buffer){.data = block, .host = block, .size = run->size, .memory = UCOMM_MEMORY_HOST};
}

static void fill_and_lend(const planned_send *planned)
{
    session *run = planned->run;
    buffer message = view_of(run, planned->block);
    if (!run->problem[0] && session_fill(run, &message, planned->number)) {
        session_call_ok(run, ucomm_send(run->peer, message.data, run->size, &run->lender->send_options,
                                        planned->callback, planned->arg));
    }
    ucomm_free(run->lender->pool, planned->block, run->size);
}

static void on_block(const ucomm_result *result, void *arg)
{
    planned_send *planned = arg;
    planned->run->lender->waits_ended++;
    session_result_ok(planned->run, result);
    fill_and_lend(planned);
}

void lend_send(session *run, uint64_t number, ucomm_callback callback, void *arg)
{
    struct lender *self = run->lender;
    planned_send planned = {run, NULL, number, callback, arg};
    if (self->waits_begun == self->waits_ended && ucomm_allocate(self->pool, run->size, &planned.block) == UCOMM_OK) {
        fill_and_lend(&planned);
        return;
    }
    planned_send *kept = &self->waiting[self->waits_begun++ % MAX_WINDOW];
    *kept = planned;
    session_call_ok(run, ucomm_allocate_async(run->worker, self->pool, run->size, &kept->block, NULL, on_block, kept));
}

void lend_recv(session *run, ucomm_callback callback, void *arg)
{
    static const ucomm_op_options borrow = {.struct_size = sizeof borrow, .tag = TAG_DATA, .flags = UCOMM_RECV_BORROW};
    session_call_ok(run, ucomm_recv(run->peer, NULL, 0, &borrow, callback, arg));
}

bool lend_received(session *run, const ucomm_result *result, uint64_t number)
{
    bool ok = session_length_ok(run, result);
    if (ok) {
        buffer message = view_of(run, result->frames[0].data);
        ok = session_check(run, &message, number);
    }
    ucomm_lease_release(result->lease);
    return ok;
}
