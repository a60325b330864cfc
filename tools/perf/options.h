/* The command line of ucomm-perf. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ANY_CPU = -1,
    MAX_SIZES = 64
};

/* How a program learns that its operations have completed. */
enum {
    DRIVE_CALLBACKS,
    DRIVE_WAIT,
    DRIVE_POLL,
    DRIVE_COUNT
};

extern const char *const drive_names[DRIVE_COUNT];

typedef struct real_type {
    const char *name;
    int type; /* UCOMM_TYPE_* */
    size_t width;
} real_type;

typedef struct perf_options {
    const struct perf_test *test;
    const char *address; /* Of the listener to run against, or NULL. */
    const char *listen;  /* Where to listen, or NULL. */
    size_t sizes[MAX_SIZES];
    size_t size_count;        /* 0: sweep. */
    size_t size;              /* The largest of them. */
    uint64_t iterations;      /* 0: as many as fill the duration. */
    uint64_t duration_ms;     /* 0: the default. */
    uint64_t parameter;       /* The value of the test's own flag. */
    uint32_t memory;          /* UCOMM_MEMORY_AUTO on a listener that follows its client. */
    uint32_t listener_memory; /* Of a listener that this process starts. */
    int device;
    bool has_device;
    int ranks;             /* 0 unless given. */
    const real_type *type; /* Of an allreduce, or NULL for integers. */
    uint32_t links;
    int client_cpu;
    int listener_cpu;
    uint32_t idle_peers;
    uint32_t drive;
    bool live;
    bool lend;
    bool verify;
    bool direct;
    bool json;
} perf_options;

/* Exits after --help or --version, and on a bad command line. */
perf_options options_parse(int argc, char **argv);

/* Call it before there is a worker, so that UCX's threads inherit the CPU. Exits on failure. */
void options_pin_to(int cpu);

#endif
