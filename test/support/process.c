#include "process.h"

#include "resources.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHANNEL_VARIABLE "UCOMM_TEST_PARENT_CHANNEL"

typedef void (*process_body)(process *parent);

uintptr_t process_offset_of(any_function function)
{
    return (uintptr_t)function - (uintptr_t)process_start;
}

any_function process_function_at(uintptr_t offset)
{
    return (any_function)((uintptr_t)process_start + offset); // NOLINT(performance-no-int-to-ptr)
}

// Async-signal-safe, because the parent has threads.
static _Noreturn void execute_self(pid_t parent, int channel, char **environment)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && fcntl(channel, F_SETFD, 0) == 0) {
        execle("/proc/self/exe", "test-child", (char *)NULL, environment);
    }
    _exit(127);
}

void process_start(process *child, process_body body)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    char number[16];
    snprintf(number, sizeof number, "%d", ends[1]);
    setenv(CHANNEL_VARIABLE, number, 1);
    pid_t parent = getpid();
    *child = (process){.pid = fork(), .channel = ends[0]};
    if (child->pid == 0) {
        execute_self(parent, ends[1], environ);
    }
    unsetenv(CHANNEL_VARIABLE);
    close(ends[1]);
    assert_true(child->pid > 0);

    uintptr_t offset = process_offset_of((any_function)body);
    process_tell(child, &offset, sizeof offset);
}

void process_run_if_child(void)
{
    const char *number = getenv(CHANNEL_VARIABLE);
    if (!number) {
        return;
    }
    process parent = {.pid = getppid(), .channel = (int)strtol(number, NULL, 10)};
    fcntl(parent.channel, F_SETFD, FD_CLOEXEC);
    unsetenv(CHANNEL_VARIABLE);
    // Outside a test, CMocka prints a failed assertion only in this mode.
    setenv("CMOCKA_TEST_ABORT", "1", 1);

    uintptr_t offset;
    process_hear(&parent, &offset, sizeof offset);
    ((process_body)process_function_at(offset))(&parent);
    exit(0);
}

void process_tell(process *other, const void *data, size_t length)
{
    assert_int_equal(send(other->channel, data, length, MSG_NOSIGNAL), length);
}

static bool has_spoken(const process *other, int limit_ms)
{
    return poll(&(struct pollfd){.fd = other->channel, .events = POLLIN}, 1, limit_ms) == 1;
}

void process_hear(process *other, void *data, size_t length)
{
    if (!has_spoken(other, PATIENCE_MS) || recv(other->channel, data, length, MSG_WAITALL) != (ssize_t)length) {
        fail_at(HERE, "process %d ended or stayed silent", other->pid);
    }
}

void process_meet(process *other, test_loop *loop)
{
    char token = 0;
    process_tell(other, &token, 1);
    double deadline = now_ms() + PATIENCE_MS;
    while (loop && !has_spoken(other, 0) && now_ms() < deadline) {
        loop_run_for(loop, 1);
    }
    process_hear(other, &token, 1);
}

static void send_signal(const process *child, int number)
{
    if (child->pid <= 0 || kill(child->pid, number) != 0) {
        fail_at(HERE, "the child is gone");
    }
}

void process_stop(process *child)
{
    int state = 0;
    send_signal(child, SIGSTOP);
    assert_int_equal(waitpid(child->pid, &state, WUNTRACED), child->pid);
    assert_true(WIFSTOPPED(state));
}

void process_resume(process *child)
{
    send_signal(child, SIGCONT);
}

void process_kill(process *child)
{
    send_signal(child, SIGKILL);
    assert_int_equal(process_wait(child), 128 + SIGKILL);
}

int process_wait(process *child)
{
    int state = 0;
    double deadline = now_ms() + PATIENCE_MS;
    while (waitpid(child->pid, &state, WNOHANG) != child->pid) {
        if (now_ms() > deadline) {
            send_signal(child, SIGKILL);
            fail_at(HERE, "process %d did not end", child->pid);
        }
        usleep(500);
    }
    close(child->channel);
    child->pid = 0;
    return WIFEXITED(state) ? WEXITSTATUS(state) : 128 + WTERMSIG(state);
}
