/* A status together with its cause in words. */
#ifndef UCOMM_BASE_FAILURE_H
#define UCOMM_BASE_FAILURE_H

#include "base/hot_path.h"
#include "base/text.h"
#include "ucomm/status.h"

#include <stdarg.h>

#define CAUSE_MAX 512

struct failure {
    int status;
    char cause[CAUSE_MAX];
};

/* This thread's failure, which ucomm_last_error reads. Write it only in a public call that will return an error. */
struct failure *call_failure(void);

__attribute__((cold)) PRINTF_LIKE(3) void failure_record(struct failure *failure, int status, const char *format, ...);
__attribute__((format(printf, 3, 0))) void failure_vrecord(struct failure *failure, int status, const char *format,
                                                           va_list arguments);

/* Adds errno's text to the cause. A shortage or a network error has its own status; any other gets `otherwise`. */
PRINTF_LIKE(4) void failure_record_errno(struct failure *failure, int error, int otherwise, const char *format, ...);

/* These record a failure and evaluate to its status. As macros they let static analysis see which status that is. */
#define FAIL(failure, status, ...) (failure_record((failure), (status), __VA_ARGS__), (status))
#define FAIL_CALL(status, ...) FAIL(call_failure(), (status), __VA_ARGS__)
#define FAIL_NULL(name) FAIL_CALL(UCOMM_E_INVALID, "%s is NULL", (name))
#define FAIL_NO_MEMORY(failure) FAIL((failure), UCOMM_E_NO_RESOURCE, "out of memory")
#define FAIL_ERRNO(failure, ...) (failure_record_errno((failure), __VA_ARGS__), failure_status(failure))

/* Returns from the calling function if `call` returns a failure. Only for where there is nothing to undo. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        int tried_status = (call);                                                                                     \
        if (tried_status != UCOMM_OK) {                                                                                \
            return tried_status;                                                                                       \
        }                                                                                                              \
    } while (0)

/* The same, for an argument of a public call that must not be NULL. */
#define TRY_NOT_NULL(pointer, name) TRY((pointer) != NULL ? UCOMM_OK : FAIL_NULL(name))

static inline int failure_status(const struct failure *failure)
{
    return failure->status != UCOMM_OK ? failure->status : UCOMM_E_INVALID;
}

#endif
