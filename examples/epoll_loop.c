/* A worker inside an epoll loop, through its one descriptor. Any other event loop can drive it in the same way. */
#include "common/must.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static const char greeting[] = "hello through epoll";

static void on_accept(ucomm_endpoint *client, void *listener)
{
    must(ucomm_listener_close(*(ucomm_listener **)listener));
    must(ucomm_send(client, greeting, sizeof greeting, NULL, must_succeed, NULL));
}

static void on_greeting(const ucomm_result *result, void *text)
{
    must_succeed(result, NULL);
    printf("received \"%.*s\"\n", (int)result->length, (char *)text);
}

int main(void)
{
    ucomm_worker *worker;
    ucomm_listener *listener;
    ucomm_endpoint *server;
    char text[64];
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_listen(worker, "127.0.0.1:0", NULL, on_accept, &listener, &listener));
    must(ucomm_connect(worker, ucomm_listener_address(listener), NULL, must_succeed, NULL, &server));
    must(ucomm_recv(server, text, sizeof text, NULL, on_greeting, text));

    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = worker};
    if (epoll < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, ucomm_worker_fd(worker), &event)) {
        err(EXIT_FAILURE, "cannot watch the worker");
    }

    /* The descriptor is readable whenever there is work, deadlines included, so the wait needs no timeout. */
    while (ucomm_worker_is_active(worker)) {
        int ready = epoll_wait(epoll, &event, 1, -1);
        if (ready < 0 && errno != EINTR) {
            err(EXIT_FAILURE, "cannot wait");
        }
        if (ready > 0 && event.data.ptr == worker) {
            must(ucomm_worker_progress(worker));
        }
    }

    close(epoll);
    must(ucomm_worker_destroy(worker));
    return EXIT_SUCCESS;
}
