/*
 * What `ucomm-perf connect` does, in raw UCP: the time from ucp_ep_create(), to a listener, until a first message has
 * been echoed. The context and the workers are made once, and closing is not timed. The link is for UCX_TLS to pick.
 */
#include "common/two_sides.h"
#include "timing.h"

#include <arpa/inet.h>
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

enum {
    MESSAGE_MAX = 4096
};

static ucp_worker_h worker;
static struct sockaddr_in address;
static int between[2]; /* The client's end and the listener's of a socket pair, which keeps them in step. */
static char message[MESSAGE_MAX];

static void must(ucs_status_t status)
{
    if (status != UCS_OK) {
        errx(EXIT_FAILURE, "%s", ucs_status_string(status));
    }
}

/* UCX connects on a thread of its own, which would otherwise wait for this one's time slice to end. */
static void progress(void)
{
    if (!ucp_worker_progress(worker)) {
        sched_yield();
    }
}

static ucs_status_t finish(ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }
    while (ucp_request_check_status(request) == UCS_INPROGRESS) {
        progress();
    }
    ucs_status_t status = ucp_request_check_status(request);
    ucp_request_free(request);
    return status;
}

static void send_message(ucp_ep_h endpoint, size_t size)
{
    must(finish(ucp_tag_send_nbx(endpoint, message, size, 0, &(ucp_request_param_t){0})));
}

static void receive_message(size_t size)
{
    must(finish(ucp_tag_recv_nbx(worker, message, size, 0, 0, &(ucp_request_param_t){0})));
}

static void tell(int end, size_t number)
{
    if (send(end, &number, sizeof number, 0) < 0) {
        err(EXIT_FAILURE, "send");
    }
}

static size_t hear(int end)
{
    size_t number = 0;
    while (recv(end, &number, sizeof number, MSG_DONTWAIT) < 0) {
        progress();
    }
    return number;
}

/* The side that is second to close may find the connection reset. */
static void close_in_step(ucp_ep_h endpoint, int end)
{
    tell(end, 0);
    hear(end);
    finish(ucp_ep_close_nbx(endpoint, &(ucp_request_param_t){0}));
    tell(end, 0);
    hear(end);
}

static void start(const char *cpu)
{
    ucp_context_h context;
    pin_thread(cpu);
    must(
        ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG}, NULL, &context));
    must(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
    address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static double time_connects(size_t size, uint64_t iterations)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
                              .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
                              .sockaddr = {(struct sockaddr *)&address, sizeof address}};
    if (size == 0 || size > MESSAGE_MAX) {
        errx(2, "a size is from 1 to %d", MESSAGE_MAX);
    }
    double seconds = 0;
    for (uint64_t i = 0; i < iterations; i++) {
        ucp_ep_h endpoint;
        tell(between[0], size);
        double started_at = seconds_now();
        must(ucp_ep_create(worker, &params, &endpoint));
        send_message(endpoint, size);
        receive_message(size);
        seconds += seconds_now() - started_at;
        close_in_step(endpoint, between[0]);
    }
    return seconds;
}

static int be_client(const void *arg, const char *port)
{
    const plan *wanted = arg;
    start(wanted->client_cpu);
    address.sin_port = htons((uint16_t)strtoul(port, NULL, 10));
    plan_measure(wanted, time_connects);
    tell(between[0], 0);
    return EXIT_SUCCESS;
}

static void on_request(ucp_conn_request_h request, void *endpoint)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request};
    must(ucp_ep_create(worker, &params, endpoint));
}

static int be_listener(const void *arg, int to_client)
{
    const plan *wanted = arg;
    ucp_ep_h endpoint = NULL;
    ucp_listener_h listener;
    ucp_listener_params_t params = {.field_mask =
                                        UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
                                    .sockaddr = {(struct sockaddr *)&address, sizeof address},
                                    .conn_handler = {on_request, &endpoint}};
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    start(wanted->listener_cpu);
    must(ucp_listener_create(worker, &params, &listener));
    must(ucp_listener_query(listener, &bound));
    dprintf(to_client, "%d", ntohs(((struct sockaddr_in *)&bound.sockaddr)->sin_port));
    for (size_t size; (size = hear(between[1])) != 0;) {
        receive_message(size);
        send_message(endpoint, size);
        close_in_step(endpoint, between[1]);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, between) != 0) {
        err(EXIT_FAILURE, "socketpair");
    }
    return two_sides_run(be_listener, be_client, &wanted);
}
