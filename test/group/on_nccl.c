#include "on_nccl.h"

void take_own_gpu(member *self)
{
    cuda_double_be_machine((char)(self->rank / 2));
    member_bind(self, self->rank % 2);
}

void finish(member *self, trial *t)
{
    await_count(&self->loop, &t->end.calls, 1);
    trial_check(t);
}

void check_a_sum(member *self)
{
    finish(self, start_on_device(self->group, ALLREDUCE, 100, 0));
}
