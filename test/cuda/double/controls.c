/* Test double: the controls that delay, hold and fail copies. */
#include "internal.h"

size_t cuda_double_copies_touching(const void *buffer, size_t length)
{
    return queue_count_touching(buffer, length, true);
}

void cuda_double_delay_copies(unsigned microseconds)
{
    copy_plan *plan = queue_lock_plan();
    plan->delay_ns = (uint64_t)microseconds * 1000;
    queue_unlock_and_wake();
}

void cuda_double_hold_copies(unsigned spared)
{
    copy_plan *plan = queue_lock_plan();
    plan->first_held_copy = plan->last_copy_number + spared + 1;
    plan->hold_until_ns = now_ns() + (uint64_t)30 * NS_PER_SECOND;
    queue_unlock_and_wake();
}

void cuda_double_release_copies(unsigned after_milliseconds)
{
    copy_plan *plan = queue_lock_plan();
    plan->hold_until_ns = now_ns() + (uint64_t)after_milliseconds * 1000000;
    queue_unlock_and_wake();
}

void cuda_double_fail_copy(unsigned spared, cuda_double_failure failure)
{
    copy_plan *plan = queue_lock_plan();
    plan->failing_copy = plan->last_copy_number + spared + 1;
    plan->failure = failure;
    queue_unlock_and_wake();
}

void cuda_double_behave(void)
{
    ipc_behave();
    copy_plan *plan = queue_lock_plan();
    *plan = (copy_plan){.last_copy_number = plan->last_copy_number};
    for (CUcontext each = every_context; each != NULL; each = each->next) {
        each->fault = CUDA_SUCCESS;
    }
    queue_unlock_and_wake();
}
