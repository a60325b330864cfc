/* Marks for the way that a small message takes, whose cost is mostly that of its calls. */
#ifndef UCOMM_BASE_HOT_PATH_H
#define UCOMM_BASE_HOT_PATH_H

/* Where that way enters the library: all that the function calls is inlined into it, */
#define HOT_PATH __attribute__((flatten))

/* even across files, where it would otherwise pass a struct through memory, */
#define ALWAYS_INLINE __attribute__((always_inline)) inline

/* except for these, where other ways branch off. */
#define OFF_HOT_PATH __attribute__((noinline))

#endif
