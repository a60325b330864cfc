/* Undoes what libucs does to the signal state as it is loaded: it takes SIGHUP and, before 1.20, also the crash signals
 * and the thread's alternate signal stack. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucs/debug/debug.h>
#include <unistd.h>

#define STANDARD_SIGNALS 32

/* For code that runs before a sanitizer has started. */
#ifdef __clang__
#define UNINSTRUMENTED                                                                                                 \
    __attribute__((disable_sanitizer_instrumentation, no_sanitize("address", "undefined", "coverage")))
#else
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "undefined", "thread")))
#endif

/* As the kernel writes it, which is not as struct sigaction has it. */
struct kernel_action {
    void *handler;
    uint64_t rest[3];
};

static struct kernel_action actions_before[STANDARD_SIGNALS];
static stack_t stack_before;

static void *handler_of(const struct sigaction *action)
{
    void *handler;
    memcpy(&handler, &action->sa_handler, sizeof handler);
    return handler;
}

static bool is_of_ucx(void *handler)
{
    Dl_info owner;
    return dladdr(handler, &owner) != 0 && strstr(owner.dli_fname, "libucs") != NULL;
}

/* A user who sets UCX's variables wants it to keep the signals. */
static bool may_keep(const struct sigaction *action)
{
    bool is_crash_handler = (action->sa_flags & SA_SIGINFO) != 0;
    return getenv(is_crash_handler ? "UCX_HANDLE_ERRORS" : "UCX_DEBUG_SIGNO") != NULL;
}

/* Undoes only what changed since we were relocated: a UCX loaded earlier, perhaps by MPI, keeps its handlers. */
static void give_back(void)
{
    bool has_taken_stack = false;
    bool is_stack_needed = false;
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        if (handler_of(&action) != actions_before[number].handler && is_of_ucx(handler_of(&action)) &&
            !may_keep(&action)) {
            has_taken_stack |= (action.sa_flags & SA_ONSTACK) != 0;
            ucs_debug_disable_signal(number);
            sigaction(number, NULL, &action);
        }
        /* Another constructor or a sanitizer may have set a handler that needs a stack. Then UCX's stack must stay. */
        is_stack_needed |= handler_of(&action) != actions_before[number].handler && (action.sa_flags & SA_ONSTACK) != 0;
    }
    if (has_taken_stack && !is_stack_needed) {
        sigaltstack(&stack_before, NULL);
    }
}

/* UCX does not save the stack that it replaces, and its constructor runs before ours. The only code of ours that runs
 * sooner is the resolver of an indirect function, which the loader calls as it relocates us. It must avoid libc's
 * wrappers, which a sanitizer intercepts. */
UNINSTRUMENTED __attribute__((used)) static void (*note_state_before_ucx(void))(void)
{
    syscall(SYS_sigaltstack, NULL, &stack_before);
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        syscall(SYS_rt_sigaction, number, NULL, &actions_before[number], sizeof(uint64_t));
    }
    return give_back;
}

static void give_signals_back(void) __attribute__((ifunc("note_state_before_ucx")));

__attribute__((constructor)) static void after_ucx_has_loaded(void)
{
    give_signals_back();
}
