/* ucomm-perf measures libucomm between processes. This file decides which part a process plays. */
#include "collectives.h"
#include "common/two_sides.h"
#include "roles.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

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
    options_pin_to(options->client_cpu);
    if (session_open(&run, options)) {
        client_run(&run, address);
    }
    return finish(&run);
}

static int be_listener(const perf_options *options)
{
    session run;
    options_pin_to(options->listener_cpu);
    if (session_open(&run, options) && server_listen(&run, options->listen)) {
        printf("listening on %s\n", ucomm_listener_address(run.listener));
        fflush(stdout);
        server_run(&run);
    }
    return finish(&run);
}

static int be_local_listener(const void *arg, int to_parent)
{
    perf_options options = *(const perf_options *)arg;
    session run;
    options.memory = options.listener_memory;
    options_pin_to(options.listener_cpu);
    if (!session_open(&run, &options) || !server_listen(&run, TWO_SIDES_ADDRESS)) {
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
    int status = EXIT_SUCCESS;
    if (options.listen) {
        status = be_listener(&options);
    } else if (options.address) {
        status = be_client(&options, options.address);
    } else if (options.test->collective) {
        team_run(&options);
    } else {
        status = two_sides_run(be_local_listener, be_client, &options);
    }
    if (fflush(stdout) || ferror(stdout)) {
        errx(EXIT_FAILURE, "cannot write the results");
    }
    return status;
}
