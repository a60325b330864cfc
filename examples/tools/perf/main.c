/* ucomm-perf measures libucomm between two processes. This file decides which side a process plays. */
#include "common/two_sides.h"
#include "roles.h"

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Call it before there is a worker, so that UCX's threads inherit the CPU. */
static void pin_to(int cpu)
{
    if (cpu == ANY_CPU) {
        return;
    }
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set)) {
        errx(EXIT_FAILURE, "--cpus: CPU %d is not one that this process may run on", cpu);
    }
}

/* The usual soft limit of 1024 descriptors is too few for --idle-peers. */
static void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int finish(session *run)
{
    int status = session_close(run);
    if (status != EXIT_SUCCESS) {
        warnx("%s", run->problem);
    }
    return status;
}

static int be_client(const void *arg, const char *address)
{
    const perf_options *options = arg;
    session run;
    pin_to(options->client_cpu);
    if (session_open(&run, options)) {
        client_run(&run, address);
    }
    return finish(&run);
}

static int be_listener(const perf_options *options)
{
    session run;
    pin_to(options->listener_cpu);
    if (session_open(&run, options) && server_listen(&run, options->listen)) {
        printf("listening on %s\n", ucomm_listener_address(run.listener));
        fflush(stdout);
        server_run(&run);
    }
    return finish(&run);
}

static int be_local_listener(const void *arg, int to_parent)
{
    const perf_options *options = arg;
    session run;
    pin_to(options->listener_cpu);
    if (!session_open(&run, options) || !server_listen(&run, TWO_SIDES_ADDRESS)) {
        return finish(&run);
    }
    dprintf(to_parent, "%s", ucomm_listener_address(run.listener));
    close(to_parent);
    server_run(&run);
    return session_close(&run); /* The parent hears of any problem, and prints it. */
}

int main(int argc, char **argv)
{
    perf_options options = options_parse(argc, argv);
    allow_all_descriptors();
    int status = options.listen    ? be_listener(&options)
                 : options.address ? be_client(&options, options.address)
                                   : two_sides_run(be_local_listener, be_client, &options);
    if (fflush(stdout) || ferror(stdout)) {
        errx(EXIT_FAILURE, "cannot write the results");
    }
    return status;
}
