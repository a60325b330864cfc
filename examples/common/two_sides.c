#define _GNU_SOURCE
#include "two_sides.h"

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucomm.h>
#include <unistd.h>

int two_sides_run(int (*listen)(const void *arg, int to_parent), int (*connect)(const void *arg, const char *address),
                  const void *arg)
{
    int address_pipe[2];
    pid_t parent = getpid();
    pid_t child = pipe(address_pipe) ? -1 : fork();
    if (child < 0) {
        err(EXIT_FAILURE, "cannot start the listening side");
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        exit(getppid() == parent ? listen(arg, address_pipe[1]) : EXIT_FAILURE);
    }

    char address[UCOMM_ADDRESS_MAX] = "";
    close(address_pipe[1]);
    bool listening = read(address_pipe[0], address, sizeof address - 1) > 0;
    close(address_pipe[0]);
    if (listening && connect(arg, address) != EXIT_SUCCESS) {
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
