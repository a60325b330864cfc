/* mpi_allreduce SIZE ITERATIONS CPU CPU: the bench's baseline. It does with MPI what `ucomm-perf allreduce` does. */
#define _GNU_SOURCE
#include <err.h>
#include <mpi.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double time_allreduces(const void *input, void *output, int count, long iterations)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (long i = 0; i < iterations; i++) {
        MPI_Allreduce(input, output, count, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
    }
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        errx(2, "usage: mpirun -n 2 mpi_allreduce SIZE ITERATIONS CPU CPU");
    }
    size_t size = strtoul(argv[1], NULL, 10);
    long iterations = strtol(argv[2], NULL, 10);
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(strtoul(argv[3 + rank % 2], NULL, 10), &cpus);
    char *input = malloc(size);
    char *output = malloc(size);
    if (!input || !output || sched_setaffinity(0, sizeof cpus, &cpus)) {
        err(EXIT_FAILURE, "cannot set up");
    }
    memset(input, 1, size);

    int count = (int)(size / sizeof(uint32_t));
    time_allreduces(input, output, count, iterations / 4 + 1);
    double seconds = time_allreduces(input, output, count, iterations);
    if (rank == 0) {
        printf("{\"latency_us\": %.9g}\n", seconds * 1e6 / (double)iterations);
    }
    free(input);
    free(output);
    return MPI_Finalize();
}
