/* Attributes for the code path of a small message, where function calls are most of the cost. */
#ifndef UCOMM_BASE_HOT_PATH_H
#define UCOMM_BASE_HOT_PATH_H

/* An entry to the hot path: everything that the function calls is inlined into it. */
#define HOT_PATH __attribute__((flatten))

/* Forces inlining across files too, where a struct would otherwise be passed through memory. */
#define ALWAYS_INLINE __attribute__((always_inline)) inline

/* A slower branch, which is kept out of the hot path. */
#define OFF_HOT_PATH __attribute__((noinline))

/* For the branches of the hot path, which then runs in a straight line. */
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#endif
