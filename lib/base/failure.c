#include "base/failure.h"

#include "base/program_state.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct failure last_failure;

struct failure *call_failure(void)
{
    return &last_failure;
}

const char *ucomm_last_error(void)
{
    return last_failure.status != UCOMM_OK ? last_failure.cause : "no call has failed on this thread";
}

/* The new cause may quote the old one, hence the separate buffer. It may also quote user input, hence the escaping. */
void failure_vrecord(struct failure *failure, int status, const char *format, va_list arguments)
{
    char cause[CAUSE_MAX];
    vsnprintf(cause, sizeof cause, format, arguments);
    failure->status = status;
    text_copy_printable(failure->cause, sizeof failure->cause, cause, strlen(cause));
}

void failure_record(struct failure *failure, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    failure_vrecord(failure, status, format, arguments);
    va_end(arguments);
}

static int status_of_errno(int error, int otherwise)
{
    switch (error) {
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS:
    case ENOSPC:
    case EAGAIN:
        return UCOMM_E_NO_RESOURCE;
    case EADDRINUSE:
        return UCOMM_E_ADDRESS_IN_USE;
    case ECONNREFUSED:
        return UCOMM_E_REFUSED;
    default:
        return otherwise;
    }
}

void failure_record_errno(struct failure *failure, int error, int otherwise, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    failure_vrecord(failure, status_of_errno(error, otherwise), format, arguments);
    va_end(arguments);

    text_add_item(failure->cause, sizeof failure->cause, ": ", "%s%s", strerror_l(error, program_state_c_locale()),
                  error == EMFILE ? " (out of descriptors; see ulimit -n)" : "");
}
