#include "collectives.h"

#include <stdlib.h>
#include <string.h>

uint64_t block_seed(const team *self, int from, int to)
{
    return self->seed + (uint64_t)from * 17 + (uint64_t)to;
}

buffer block_in(const team *self, const buffer *whole, int index)
{
    size_t offset = (size_t)index * self->length;
    return (buffer){(char *)whole->data + offset, (char *)whole->host + offset, self->length, whole->memory};
}

static int start_barrier(team *self, ucomm_callback callback)
{
    return ucomm_barrier(self->group, NULL, callback, self);
}

static int start_bcast(team *self, ucomm_callback callback)
{
    void *data = self->rank == 0 ? self->input.data : self->output.data;
    return ucomm_broadcast(self->group, data, self->length, UCOMM_TYPE_UINT8, 0, &self->call_options, callback, self);
}

static const char *check_bcast(team *self)
{
    return self->rank == 0 ? NULL : buffer_check(&self->output, block_seed(self, 0, 0));
}

static size_t element_size(const team *self)
{
    return self->length % sizeof(uint32_t) == 0 ? sizeof(uint32_t) : 1;
}

static int start_allreduce(team *self, ucomm_callback callback)
{
    const real_type *real = self->options->type;
    size_t width = real ? real->width : element_size(self);
    int integer_type = width == 1 ? UCOMM_TYPE_UINT8 : UCOMM_TYPE_UINT32;
    return ucomm_allreduce(self->group, self->input.data, self->output.data, self->length / width,
                           real ? real->type : integer_type, UCOMM_REDUCE_SUM, &self->call_options, callback, self);
}

/* Takes each rank's input away from the sum, which must leave zeros. */
static const char *check_allreduce(team *self)
{
    size_t width = element_size(self);
    unsigned char *sum = self->output.host;
    buffer input = {0};
    const char *problem = buffer_download(&self->output);
    problem = problem ? problem : buffer_create(&input, self->length, UCOMM_MEMORY_HOST, 0);
    for (int rank = 0; !problem && rank < self->size; rank++) {
        buffer_fill(&input, block_seed(self, rank, 0));
        for (size_t at = 0; at < self->length; at += width) {
            uint32_t words[2] = {0};
            memcpy(&words[0], sum + at, width);
            memcpy(&words[1], (unsigned char *)input.host + at, width);
            words[0] -= words[1];
            memcpy(sum + at, &words[0], width);
        }
    }
    for (size_t at = 0; !problem && at < self->length; at++) {
        problem = sum[at] == 0 ? NULL : "wrong data: the result is not the sum of the inputs";
    }
    buffer_destroy(&input);
    return problem;
}

static int start_allgather(team *self, ucomm_callback callback)
{
    return ucomm_allgather(self->group, self->input.data, self->output.data, self->length, UCOMM_TYPE_UINT8,
                           &self->call_options, callback, self);
}

static int start_alltoall(team *self, ucomm_callback callback)
{
    return ucomm_alltoall(self->group, self->input.data, self->output.data, self->length, UCOMM_TYPE_UINT8,
                          &self->call_options, callback, self);
}

static const char *check_blocks(team *self)
{
    int to = self->options->test->collective->gives_each ? self->rank : 0;
    const char *problem = NULL;
    for (int from = 0; !problem && from < self->size; from++) {
        buffer block = block_in(self, &self->output, from);
        problem = buffer_check(&block, block_seed(self, from, to));
    }
    return problem;
}

static double latency_us(const measurement *measured)
{
    return measured->seconds * 1e6 / (double)measured->iterations;
}

static double bytes_per_second(const measurement *measured)
{
    return (double)measured->size * (double)measured->iterations / measured->seconds;
}

static const metric time_metrics[] = {{"latency_us", "time (us)", 1, 3, latency_us}, {0}};
static const metric data_metrics[] = {{"latency_us", "time (us)", 1, 3, latency_us},
                                      {"bytes_per_second", "size/time (GB/s)", 1e9, 3, bytes_per_second},
                                      {0}};

const perf_test barrier_test = {
    .name = "barrier",
    .summary = "the mean time of a barrier, on the slowest rank",
    .metrics = time_metrics,
    .collective = &(const collective){.start = start_barrier},
};

const perf_test bcast_test = {
    .name = "bcast",
    .summary = "the same, of a broadcast from rank 0",
    .metrics = data_metrics,
    .collective = &(const collective){.has_data = true, .start = start_bcast, .check = check_bcast},
};

const perf_test allreduce_test = {
    .name = "allreduce",
    .summary = "the same, of a sum of 32-bit integers (of bytes, if the size is no multiple of 4)",
    .metrics = data_metrics,
    .collective = &(const collective){.has_data = true, .start = start_allreduce, .check = check_allreduce},
};

const perf_test allgather_test = {
    .name = "allgather",
    .summary = "the same, of an allgather in which each rank gives --size",
    .metrics = data_metrics,
    .collective =
        &(const collective){.has_data = true, .takes_each = true, .start = start_allgather, .check = check_blocks},
};

const perf_test alltoall_test = {
    .name = "alltoall",
    .summary = "the same, of an alltoall in which each rank gives --size to each",
    .metrics = data_metrics,
    .collective =
        &(const collective){
            .has_data = true, .gives_each = true, .takes_each = true, .start = start_alltoall, .check = check_blocks},
};
