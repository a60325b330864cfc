/* Suspends the program's signal mask, locale and floating-point mode on this thread while a dependency runs.
 *
 * UCX and hwloc read numbers in the locale's notation, UCX divides by zero to rate its protocols, and a thread that a
 * dependency starts inherits the signal mask and the floating-point traps. Suspending costs two system calls, so the
 * data path uses float_mode.h instead.
 */
#ifndef UCOMM_BASE_PROGRAM_STATE_H
#define UCOMM_BASE_PROGRAM_STATE_H

#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>

struct program_state {
    sigset_t signals;
    locale_t locale;
    fenv_t floating_point;
};

/* Blocks asynchronous signals, and takes the "C" locale and the default floating-point environment. Pairs may nest. */
void program_state_suspend(struct program_state *saved);
void program_state_resume(const struct program_state *saved);

/* Starts a thread with asynchronous signals blocked. It keeps the program's locale and floating-point mode, since it
 * may run the program's callbacks. Returns 0 or an errno value. */
int program_state_start_thread(pthread_t *thread, void *(*run)(void *argument), void *argument);

/* The result is never freed. */
locale_t program_state_c_locale(void);

#endif
