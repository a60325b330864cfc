/* MPI: the tests of exchange.h on two ranks, and ucomm-perf's collectives on any number. mpirun picks the link. */
#include "exchange.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank;
static int ranks;
static MPI_Request window[EXCHANGE_WINDOW];

static void send_message(void *data, size_t size)
{
    MPI_Send(data, (int)size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
}

static void receive_message(void *data, size_t size)
{
    MPI_Recv(data, (int)size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it wants a request's start and its wait in one function */
static void start_send(size_t place, void *data, size_t size)
{
    MPI_Request request;
    MPI_Isend(data, (int)size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &request);
    window[place] = request;
}

static void start_receive(size_t place, void *data, size_t size)
{
    MPI_Request request;
    MPI_Irecv(data, (int)size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &request);
    window[place] = request;
}

static void finish(size_t place)
{
    MPI_Request request = window[place]; /* The MPI checker of clang-tidy 14 crashes on a wait for the entry itself. */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void barrier(void *input, void *output, int size)
{
    (void)input;
    (void)output;
    (void)size;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void bcast(void *input, void *output, int size)
{
    MPI_Bcast(rank == 0 ? input : output, size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void allreduce(void *input, void *output, int size)
{
    MPI_Allreduce(input, output, size / (int)sizeof(uint32_t), MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
}

static void alltoall(void *input, void *output, int size)
{
    MPI_Alltoall(input, size, MPI_BYTE, output, size, MPI_BYTE, MPI_COMM_WORLD);
}

static const struct collective {
    const char *name;
    void (*run)(void *input, void *output, int size);
} collectives[] = {{"barrier", barrier}, {"bcast", bcast}, {"allreduce", allreduce}, {"alltoall", alltoall}, {0}};

static const struct collective *chosen = collectives;

/* Every rank gets the slowest one's time, so all agree on the next round. The buffers last, as ucomm-perf's do. */
static double time_collectives(size_t size, uint64_t iterations)
{
    static size_t prepared;
    static void *input;
    static void *output;
    if (size != prepared) {
        free(input);
        free(output);
        input = allocate_written(size * (size_t)ranks);
        output = allocate_written(size * (size_t)ranks);
        prepared = size;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double start = seconds_now();
    for (uint64_t i = 0; i < iterations; i++) {
        chosen->run(input, output, (int)size);
    }
    double seconds = seconds_now() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

int main(int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    while (chosen->name && strcmp(chosen->name, wanted.test) != 0) {
        chosen++;
    }
    if (!chosen->name) {
        library peer = {.send = send_message,
                        .receive = receive_message,
                        .start_send = start_send,
                        .start_receive = start_receive,
                        .finish = finish};
        exchange_play(&peer, &wanted, rank == 0);
    } else if (rank == 0 || freopen("/dev/null", "w", stdout)) {
        pin_thread(rank % 2 == 0 ? wanted.client_cpu : wanted.listener_cpu);
        plan_measure(&wanted, time_collectives);
    }
    return MPI_Finalize();
}
