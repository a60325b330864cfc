/* MPI on two ranks: latency, bandwidth, and an allreduce that sums 32-bit integers. mpirun's flags pick the link. */
#include "exchange.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW = 64
};

static int rank;

static void send_message(void *data, size_t size)
{
    MPI_Send(data, (int)size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
}

static void receive_message(void *data, size_t size)
{
    MPI_Recv(data, (int)size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 sends. Each new message takes the oldest one's place in the window. */
static void stream(void *data, size_t size, uint64_t count)
{
    MPI_Request window[WINDOW];
    for (uint64_t i = 0; i < count; i++) {
        MPI_Request *place = &window[i % WINDOW];
        if (i >= WINDOW) {
            MPI_Wait(place, MPI_STATUS_IGNORE);
        }
        if (rank == 0) {
            MPI_Isend(data, (int)size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, place);
        } else {
            MPI_Irecv(data, (int)size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, place);
        }
    }
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it ignores the count */
    MPI_Waitall(count < WINDOW ? (int)count : WINDOW, window, MPI_STATUSES_IGNORE);
}

/* Both ranks get the slower one's time, and so agree on the next round. */
static double time_allreduces(size_t size, uint64_t iterations)
{
    void *input = allocate_written(size);
    void *output = allocate_written(size);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = seconds_now();
    for (uint64_t i = 0; i < iterations; i++) {
        MPI_Allreduce(input, output, (int)(size / sizeof(uint32_t)), MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
    }
    double seconds = seconds_now() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    free(input);
    free(output);
    return seconds;
}

int main(int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(wanted.test, "allreduce") != 0) {
        library peer = {.send = send_message, .receive = receive_message, .send_many = stream, .receive_many = stream};
        exchange_play(&peer, &wanted, rank == 0);
    } else if (rank == 0 || freopen("/dev/null", "w", stdout)) {
        pin_thread(rank == 0 ? wanted.client_cpu : wanted.listener_cpu);
        plan_measure(&wanted, time_allreduces);
    }
    return MPI_Finalize();
}
