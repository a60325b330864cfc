/* Keeps threads out of OpenSSL once it frees its tables, which it does at exit while a progress thread may still run.
 * OpenSSL can be told not to, but only by whoever uses it first in the process. */
#include "base/process.h"
#include "tls/internal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* The wait is bounded, since a signal handler may call exit on a thread that is inside. */
#define LONGEST_WAIT_MS 2000

static atomic_int threads_inside;
static atomic_bool is_cleaned_up;
static bool is_started;

static void wait_for_threads(void)
{
    is_cleaned_up = true;
    for (int waited_ms = 0; threads_inside > 0 && !process_is_forked && waited_ms < LONGEST_WAIT_MS; waited_ms++) {
        usleep(1000);
    }
}

static void start(void)
{
    is_started = OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL) && OPENSSL_atexit(wait_for_threads);
}

bool tls_start_openssl(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return is_started;
}

bool tls_enter(void)
{
    threads_inside++;
    return !is_cleaned_up;
}

void tls_leave(const bool *unused)
{
    (void)unused;
    threads_inside--;
}
