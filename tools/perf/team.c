/* One rank's side of a collective test. A rank that fails exits, and the others then hear which it was. */
#include "collectives.h"
#include "common/must.h"
#include "common/ranks.h"
#include "report.h"
#include "rounds.h"

#include <stdio.h>

#define DEFAULT_RANKS 2

static const collective *collective_of(const team *self)
{
    return self->options->test->collective;
}

static void fill_input(team *self)
{
    self->seed++;
    for (int to = 0; to < (collective_of(self)->gives_each ? self->size : 1); to++) {
        buffer block = block_in(self, &self->input, to);
        must_work(buffer_fill(&block, block_seed(self, self->rank, to)));
    }
}

static void on_done(const ucomm_result *result, void *arg)
{
    team *self = arg;
    must_succeed(result, NULL);
    if (self->options->verify && collective_of(self)->has_data) {
        must_work(collective_of(self)->check(self));
        fill_input(self);
    }
    if (++self->done < self->iterations) {
        must(collective_of(self)->start(self, on_done));
    } else {
        self->ended_at = rounds_now();
    }
}

static void make_buffer(const team *self, buffer *made, bool has_each)
{
    size_t blocks = has_each ? (size_t)self->size : 1;
    if (self->length > UCOMM_COUNT_MAX) {
        errx(EXIT_FAILURE, "--size is too large for a collective");
    }
    if (!made->host || made->size != self->length * blocks) {
        buffer_destroy(made);
        must_work(buffer_create(made, self->length * blocks, self->options->memory, self->device));
        must_work(buffer_fill(made, 0));
    }
}

/* Every rank gets the slowest rank's time, so all choose the same next round. */
static bool run_round(void *arg, measurement *measured)
{
    team *self = arg;
    self->length = measured->size;
    self->iterations = measured->iterations;
    self->done = 0;
    make_buffer(self, &self->input, collective_of(self)->gives_each);
    make_buffer(self, &self->output, collective_of(self)->takes_each);
    if (self->options->verify) {
        fill_input(self);
    }
    must(ucomm_barrier(self->group, NULL, must_succeed, NULL));
    must(ucomm_worker_run(self->worker));

    double started_at = rounds_now();
    must(collective_of(self)->start(self, on_done));
    must(ucomm_worker_run(self->worker));
    measured->seconds = self->ended_at - started_at;
    must(ucomm_allreduce(self->group, &measured->seconds, &measured->seconds, 1, UCOMM_TYPE_DOUBLE, UCOMM_REDUCE_MAX,
                         NULL, must_succeed, NULL));
    must(ucomm_worker_run(self->worker));
    return true;
}

/* Without --device, the ranks take the host's GPUs in turn, which is what NCCL needs. */
static void open_team(team *self, const ranks *world)
{
    const perf_options *options = self->options;
    ucomm_worker_options worker_options = {.struct_size = sizeof worker_options};
    options_pin_to(world->local_rank % 2 == 0 ? options->client_cpu : options->listener_cpu);
    if (options->memory == UCOMM_MEMORY_CUDA) {
        self->device = options->has_device ? options->device : world->local_rank % buffer_count_devices();
        must_work(buffer_use_device(self->device));
        worker_options.flags = UCOMM_WORKER_BIND_DEVICE;
        worker_options.device = self->device;
    }
    must(ucomm_worker_create(NULL, &worker_options, &self->worker));
    self->group =
        ranks_join(world, self->worker,
                   &(ucomm_endpoint_options){.struct_size = sizeof(ucomm_endpoint_options), .links = options->links});
    self->rank = ucomm_group_rank(self->group);
    self->size = ucomm_group_size(self->group);
    self->call_options = (ucomm_op_options){
        .struct_size = sizeof self->call_options, .memory = options->memory, .flags = buffer_flags(options->memory)};
    if (options->ranks != 0 && options->ranks != self->size) {
        errx(EXIT_FAILURE, "--ranks is %d, but the launcher has started %d", options->ranks, self->size);
    }
}

void team_run(const perf_options *options)
{
    ranks world = ranks_start(options->ranks, DEFAULT_RANKS);
    team self = {.options = options};
    open_team(&self, &world);

    /* What the report reads. The link that it names is the one to the next rank. */
    session shown = {.options = options, .test = options->test, .verify = options->verify, .group = self.group};
    if (self.size > 1) {
        must(ucomm_group_endpoint(self.group, (self.rank + 1) % self.size, &shown.peer));
    }
    rounds_measure_all(&shown, run_round, &self, self.rank == 0);

    must(ucomm_group_destroy(self.group, NULL, must_succeed, NULL));
    must(ucomm_worker_run(self.worker));
    must(ucomm_worker_destroy(self.worker));
    buffer_destroy(&self.input);
    buffer_destroy(&self.output);
}
