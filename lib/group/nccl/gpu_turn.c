#include "group/nccl/gpu_turn.h"

#include "group/group.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list claims = {&claims, &claims}; /* for all GPUs: at most one of each group */
static uint64_t highest_ticket;

static struct gpu_claim *claim_at(struct list *node)
{
    return CONTAINER_OF(node, struct gpu_claim, node);
}

static bool precedes(const struct gpu_claim *one, const struct gpu_claim *other)
{
    return one->ticket != other->ticket ? one->ticket < other->ticket : one->group->token < other->group->token;
}

/* The claim that may take the turn now, or NULL. */
static struct gpu_claim *next_for(uint64_t gpu)
{
    struct gpu_claim *next = NULL;
    LIST_FOR_EACH (node, &claims) {
        struct gpu_claim *claim = claim_at(node);
        if (claim->gpu == gpu && claim->state == CLAIM_HOLDING) {
            return NULL;
        }
        if (claim->gpu == gpu && claim->state == CLAIM_QUEUED && (next == NULL || precedes(claim, next))) {
            next = claim;
        }
    }
    return next;
}

static void woken(struct task *task)
{
    struct gpu_claim *claim = CONTAINER_OF(task, struct gpu_claim, wake);
    pthread_mutex_lock(&lock);
    claim->is_wake_posted = false;
    pthread_mutex_unlock(&lock);
    runner_wake(claim->group);
}

/* A worker refuses the post only while it is being destroyed. It then releases the claim, which wakes the next. */
static void wake_next(const struct gpu_claim *changed)
{
    struct gpu_claim *next = next_for(changed->gpu);
    if (next != NULL && next != changed && !next->is_wake_posted) {
        task_init(&next->wake, woken);
        next->is_wake_posted = engine_post(group_engine(next->group), &next->wake);
    }
}

uint64_t gpu_turn_propose_ticket(void)
{
    pthread_mutex_lock(&lock);
    uint64_t ticket = highest_ticket + 1;
    pthread_mutex_unlock(&lock);
    return ticket;
}

static uint64_t gpu_of(const ucomm_group *group)
{
    return load_le(directory_info(&group->directory, group->rank) + RANK_INFO_AT_GPU, 8);
}

bool gpu_turn_is_claimed(const ucomm_group *group)
{
    bool is_claimed = false;
    pthread_mutex_lock(&lock);
    LIST_FOR_EACH (node, &claims) {
        is_claimed |= claim_at(node)->gpu == gpu_of(group);
    }
    pthread_mutex_unlock(&lock);
    return is_claimed;
}

void gpu_turn_queue(struct gpu_claim *claim, ucomm_group *group, uint64_t ticket)
{
    pthread_mutex_lock(&lock);
    if (claim->state == CLAIM_NONE) {
        claim->group = group;
        claim->gpu = gpu_of(group);
        list_append(&claims, &claim->node);
    }
    claim->state = CLAIM_QUEUED;
    claim->ticket = ticket;
    highest_ticket = larger(highest_ticket, ticket);
    wake_next(claim);
    pthread_mutex_unlock(&lock);
}

bool gpu_turn_is_free_for(const struct gpu_claim *claim)
{
    pthread_mutex_lock(&lock);
    bool is_free = next_for(claim->gpu) == claim;
    pthread_mutex_unlock(&lock);
    return is_free;
}

bool gpu_turn_take(struct gpu_claim *claim)
{
    pthread_mutex_lock(&lock);
    bool is_free = next_for(claim->gpu) == claim;
    if (is_free) {
        claim->state = CLAIM_HOLDING;
    }
    pthread_mutex_unlock(&lock);
    return is_free;
}

void gpu_turn_release(struct gpu_claim *claim)
{
    if (claim->state == CLAIM_NONE) {
        return;
    }
    pthread_mutex_lock(&lock);
    list_remove(&claim->node);
    claim->state = CLAIM_NONE;
    wake_next(claim);
    pthread_mutex_unlock(&lock);
}

bool gpu_turn_is_waking(const struct gpu_claim *claim)
{
    pthread_mutex_lock(&lock);
    bool is_waking = claim->is_wake_posted;
    pthread_mutex_unlock(&lock);
    return is_waking;
}
