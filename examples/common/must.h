/* The examples' answer to a call that fails: say why, and exit. A real program would clean up and carry on. */
#ifndef EXAMPLES_MUST_H
#define EXAMPLES_MUST_H

#include <err.h>
#include <stdlib.h>
#include <ucomm.h>

/* Checks the status that a libucomm call returns. */
static inline void must(int status)
{
    if (status < 0) {
        errx(EXIT_FAILURE, "%s", ucomm_last_error());
    }
}

/* Checks the text that a call of buffer.h returns. */
static inline void must_work(const char *problem)
{
    if (problem) {
        errx(EXIT_FAILURE, "%s", problem);
    }
}

/* Checks an operation's result. It can be passed as the callback. */
static inline void must_succeed(const ucomm_result *result, void *arg)
{
    (void)arg;
    if (result->status != UCOMM_OK) {
        errx(EXIT_FAILURE, "%s", result->message);
    }
}

#endif
