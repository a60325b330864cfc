/* Invariants. They are checked only in a build with UCOMM_ASSERTIONS, which is for tests: any other never aborts. */
#ifndef UCOMM_BASE_ASSERTION_H
#define UCOMM_BASE_ASSERTION_H

#include <stdio.h>
#include <stdlib.h>

#ifndef UCOMM_ASSERTIONS
#define UCOMM_ASSERTIONS 0
#endif

_Noreturn static inline void assertion_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

/* The condition is always compiled, so that it cannot rot. It must have no side effect, and must hold whatever a user
 * or a peer does. */
#define ASSERT(condition)                                                                                              \
    (UCOMM_ASSERTIONS && !(condition) ? assertion_failed(__FILE__, __LINE__, #condition) : (void)0)

/* For a state that exists only to be checked: other builds neither read nor write it. */
#define ASSERT_TRANSITION(state, from, to)                                                                             \
    (ASSERT((state) == (from)), UCOMM_ASSERTIONS ? (void)((state) = (to)) : (void)0)

#endif
