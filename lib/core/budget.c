#include "core/budget.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory_limits.h"

#define DEFAULT_LIMIT (512 * MIB)

/* A worker may have thousands of either, so they are dealt with in slices. */
#define HOLDERS_PER_TURN 256
#define GRANTS_PER_TASK 16

void budget_init(struct budget *budget, uint64_t limit)
{
    *budget = (struct budget){.limit = limit != 0 ? limit : smaller(DEFAULT_LIMIT, memory_limit_of_process() / 4),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t use = 0; use < BUDGET_USES; use++) {
        list_init(&budget->waiting[use]);
    }
    list_init(&budget->members);
}

uint64_t budget_room(const struct budget *budget, enum budget_use use)
{
    uint64_t eighth = budget->limit / 8;
    if (use == BUDGET_SHORT_PAYLOAD) {
        return excess_over(eighth, budget->short_payloads);
    }
    if (use == BUDGET_LONG_PAYLOAD) {
        return excess_over(smaller(5 * eighth, 7 * eighth - budget->credit), budget->long_payloads);
    }
    uint64_t share = smaller(4 * eighth, 7 * eighth - smaller(budget->long_payloads, 5 * eighth));
    static const unsigned sixteenths_left[] = {
        [BUDGET_FIRST_CREDIT] = 4, [BUDGET_CREDIT] = 2, [BUDGET_LONE_RTS] = 1, [BUDGET_EARNED_CREDIT] = 0};
    return excess_over(share - sixteenths_left[use] * (eighth / 2), budget->credit);
}

static _Atomic uint64_t *share_of(struct budget *budget, enum budget_use use)
{
    if (use == BUDGET_LONG_PAYLOAD) {
        return &budget->long_payloads;
    }
    return use == BUDGET_SHORT_PAYLOAD ? &budget->short_payloads : &budget->credit;
}

/* These functions, down to `serve_queues`, are called under the lock. */
static uint64_t take(struct budget *budget, enum budget_use use, uint64_t least, uint64_t most)
{
    bool is_alone = use == BUDGET_LONG_PAYLOAD && budget->long_payloads == 0;
    uint64_t amount = is_alone ? most : smaller(most, budget_room(budget, use));
    if (amount < least) {
        return 0;
    }
    *share_of(budget, use) += amount;
    return amount;
}

static void wake(struct budget_member *member)
{
    if (!member->is_woken) {
        member->is_woken = engine_post(member->engine, &member->wake);
    }
}

static void wake_all(struct budget *budget)
{
    LIST_FOR_EACH (node, &budget->members) {
        wake(CONTAINER_OF(node, struct budget_member, node));
    }
}

static void serve_queues(struct budget *budget)
{
    for (int use = BUDGET_USES - 1; use >= 0; use--) {
        LIST_FOR_EACH (node, &budget->waiting[use]) {
            struct budget_request *request = CONTAINER_OF(node, struct budget_request, node);
            if (take(budget, request->use, request->amount, request->amount) == 0) {
                break;
            }
            request->is_granted = true;
            list_move(&request->member->granted, node);
            wake(request->member);
        }
    }
}

uint64_t budget_take(struct budget *budget, enum budget_use use, uint64_t least, uint64_t most)
{
    pthread_mutex_lock(&budget->lock);
    bool must_queue = use >= BUDGET_SHORT_PAYLOAD && !list_is_empty(&budget->waiting[use]);
    uint64_t amount = must_queue ? 0 : take(budget, use, least, most);
    pthread_mutex_unlock(&budget->lock);
    return amount;
}

void budget_give_back(struct budget *budget, enum budget_use use, uint64_t amount)
{
    if (amount == 0) {
        return;
    }
    pthread_mutex_lock(&budget->lock);
    ASSERT(amount <= *share_of(budget, use));
    *share_of(budget, use) -= amount;
    serve_queues(budget);
    pthread_mutex_unlock(&budget->lock);
}

void budget_wait(struct budget_member *member, struct budget_request *request, enum budget_use use, uint64_t amount)
{
    ASSERT(!request->is_pending && amount > 0);
    struct budget *budget = member->budget;
    pthread_mutex_lock(&budget->lock);
    *request = (struct budget_request){
        .granted = request->granted, .amount = amount, .use = use, .is_pending = true, .member = member};
    list_append(&budget->waiting[use], &request->node);
    serve_queues(budget); /* another thread may have given memory back since the caller looked */
    wake_all(budget);
    pthread_mutex_unlock(&budget->lock);
}

void budget_cancel(struct budget_request *request)
{
    if (!request->is_pending) {
        return;
    }
    struct budget *budget = request->member->budget;
    request->is_pending = false;
    pthread_mutex_lock(&budget->lock);
    list_remove(&request->node);
    *share_of(budget, request->use) -= request->is_granted ? request->amount : 0;
    serve_queues(budget);
    pthread_mutex_unlock(&budget->lock);
}

bool budget_is_awaited(struct budget *budget, enum budget_use use)
{
    pthread_mutex_lock(&budget->lock);
    bool is_awaited = !list_is_empty(&budget->waiting[use]);
    pthread_mutex_unlock(&budget->lock);
    return is_awaited;
}

bool budget_is_credit_awaited(struct budget *budget)
{
    bool is_awaited = false;
    pthread_mutex_lock(&budget->lock);
    for (size_t use = 0; use < BUDGET_SHORT_PAYLOAD; use++) {
        is_awaited |= !list_is_empty(&budget->waiting[use]);
    }
    pthread_mutex_unlock(&budget->lock);
    return is_awaited;
}

void budget_report_shortage(struct budget *budget)
{
    pthread_mutex_lock(&budget->lock);
    wake_all(budget);
    pthread_mutex_unlock(&budget->lock);
}

void budget_sweep_later(struct budget_member *member)
{
    member->must_sweep_again = true;
    if (!timer_is_running(&member->sweep)) {
        timer_start(member->engine, &member->sweep, clock_now() + BUDGET_SWEEP_PERIOD);
    }
}

static void sweep(struct timer *timer)
{
    struct budget_member *member = CONTAINER_OF(timer, struct budget_member, sweep);
    if (!member->is_sweeping) {
        member->is_sweeping = true;
        list_move_all(&member->unswept, &member->holders);
        member->must_sweep_again = false;
    }
    for (unsigned count = 0; !list_is_empty(&member->unswept); count++) {
        if (count == HOLDERS_PER_TURN) {
            timer_start(member->engine, timer, clock_now() + 1);
            return;
        }
        struct budget_holder *holder = CONTAINER_OF(member->unswept.next, struct budget_holder, node);
        list_move(&member->holders, &holder->node);
        if (holder->sweep(holder)) {
            member->must_sweep_again = true;
        }
    }
    member->is_sweeping = false;
    if (member->must_sweep_again) {
        budget_sweep_later(member);
    }
}

/* NULL if there is none, and the member can then be woken again. */
static struct budget_request *next_granted(struct budget_member *member)
{
    pthread_mutex_lock(&member->budget->lock);
    member->is_woken = !list_is_empty(&member->granted);
    struct budget_request *request =
        member->is_woken ? CONTAINER_OF(member->granted.next, struct budget_request, node) : NULL;
    if (request != NULL) {
        list_remove(&request->node);
        request->is_pending = false;
    }
    pthread_mutex_unlock(&member->budget->lock);
    return request;
}

static void woken(struct task *task)
{
    struct budget_member *member = CONTAINER_OF(task, struct budget_member, wake);
    struct budget_request *request;
    for (unsigned count = 1; (request = next_granted(member)) != NULL; count++) {
        request->granted(request);
        if (count == GRANTS_PER_TASK) {
            task_queue(member->engine, task); /* it is still woken, so no other thread posts it */
            break;
        }
    }
    budget_sweep_later(member);
}

void budget_join(struct budget_member *member, struct budget *budget, struct engine *engine)
{
    *member = (struct budget_member){.budget = budget, .engine = engine, .sweep.expire = sweep};
    list_init(&member->holders);
    list_init(&member->unswept);
    list_init(&member->granted);
    task_init(&member->wake, woken);
    pthread_mutex_lock(&budget->lock);
    list_append(&budget->members, &member->node);
    pthread_mutex_unlock(&budget->lock);
}

void budget_leave(struct budget_member *member)
{
    timer_stop(member->engine, &member->sweep);
    pthread_mutex_lock(&member->budget->lock);
    ASSERT(list_is_empty(&member->holders) && list_is_empty(&member->unswept) && list_is_empty(&member->granted));
    list_remove(&member->node);
    pthread_mutex_unlock(&member->budget->lock);
}
