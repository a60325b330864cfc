/* Two connects that fail: one is refused at once, and one gets no answer and times out after 100 ms. */
#define _POSIX_C_SOURCE 200809L
#include "common/must.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void on_connect(const ucomm_result *result, void *status)
{
    *(int *)status = result->status;
    printf("  %s\n", result->message);
    /* We must close the endpoint, even though it never connected. */
    must(ucomm_endpoint_close(result->endpoint, NULL, NULL, NULL));
}

static int try_connect(ucomm_worker *worker, const char *address)
{
    ucomm_connect_options options = {.struct_size = sizeof options, .timeout_ms = 100};
    ucomm_endpoint *endpoint;
    int status = UCOMM_OK;
    double start = now_ms();
    must(ucomm_connect(worker, address, &options, on_connect, &status, &endpoint));
    must(ucomm_worker_run(worker));
    printf("  ended after %.0f ms: %s\n", now_ms() - start, ucomm_strerror(status));
    return status;
}

int main(void)
{
    /* A port of our own. It refuses connections while it is only bound, and ignores them once it listens. */
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof name;
    int mute = socket(AF_INET, SOCK_STREAM, 0);
    if (mute < 0 || bind(mute, (struct sockaddr *)&name, length) ||
        getsockname(mute, (struct sockaddr *)&name, &length)) {
        err(EXIT_FAILURE, "cannot bind a socket");
    }
    char address[UCOMM_ADDRESS_MAX];
    snprintf(address, sizeof address, "127.0.0.1:%d", ntohs(name.sin_port));

    ucomm_worker *worker;
    must(ucomm_worker_create(NULL, NULL, &worker));
    puts("a port where nothing listens:");
    int refused = try_connect(worker, address);

    if (listen(mute, 1)) {
        err(EXIT_FAILURE, "cannot listen");
    }
    puts("a socket that never answers:");
    int ignored = try_connect(worker, address);

    must(ucomm_worker_destroy(worker));
    close(mute);
    return refused == UCOMM_E_REFUSED && ignored == UCOMM_E_TIMEOUT ? EXIT_SUCCESS : EXIT_FAILURE;
}
