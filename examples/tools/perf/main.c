/* ucomm-perf measures libucomm between two processes. This file decides which side a process plays. */
#include "roles.h"

#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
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

static int be_client(const perf_options *options, const char *address)
{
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

static int be_local_listener(const perf_options *options, int to_parent)
{
    session run;
    pin_to(options->listener_cpu);
    if (!session_open(&run, options) || !server_listen(&run, "127.0.0.1:0")) {
        return finish(&run);
    }
    dprintf(to_parent, "%s", ucomm_listener_address(run.listener));
    close(to_parent);
    server_run(&run);
    return session_close(&run); /* The parent hears of any problem, and prints it. */
}

/* The fork comes before any context exists, since the child could not use libucomm or CUDA otherwise. */
static int be_both(const perf_options *options)
{
    int address_pipe[2];
    pid_t parent = getpid();
    pid_t child = pipe(address_pipe) ? -1 : fork();
    if (child < 0) {
        err(EXIT_FAILURE, "cannot start the listening side");
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        exit(getppid() == parent ? be_local_listener(options, address_pipe[1]) : EXIT_FAILURE);
    }

    char address[UCOMM_ADDRESS_MAX] = "";
    close(address_pipe[1]);
    bool listening = read(address_pipe[0], address, sizeof address - 1) > 0;
    close(address_pipe[0]);
    if (listening && be_client(options, address) != EXIT_SUCCESS) {
        kill(child, SIGKILL); /* It may still be waiting for a client that never came. */
        waitpid(child, NULL, 0);
        return EXIT_FAILURE;
    }

    int status = 0;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status)) {
        warnx("the listening side died: %s", strsignal(WTERMSIG(status)));
    } else if (status && listening) {
        warnx("the listening side failed as it closed");
    }
    return status || !listening ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    perf_options options = options_parse(argc, argv);
    allow_all_descriptors();
    int status = options.listen    ? be_listener(&options)
                 : options.address ? be_client(&options, options.address)
                                   : be_both(&options);
    if (fflush(stdout) || ferror(stdout)) {
        errx(EXIT_FAILURE, "cannot write the results");
    }
    return status;
}
