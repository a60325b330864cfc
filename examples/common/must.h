/* The examples' answer to a call that fails: say why, and exit. A real program would clean up and carry on. */
#ifndef EXAMPLES_MUST_H
#define EXAMPLES_MUST_H

#include <err.h>
#include <stdlib.h>
#include <ucomm.h>

/* For what a call returns. */
static inline void must(int status)
{
    if (status < 0) {
        errx(EXIT_FAILURE, "%s", ucomm_last_error());
    }
}

/* For what the calls of buffer.h return. */
static inline void must_work(const char *problem)
{
    if (problem) {
        errx(EXIT_FAILURE, "%s", problem);
    }
}

/* For what a callback gets. It is a ucomm_callback itself. */
static inline void must_succeed(const ucomm_result *result, void *arg)
{
    (void)arg;
    if (result->status != UCOMM_OK) {
        errx(EXIT_FAILURE, "%s", result->message);
    }
}

#endif
