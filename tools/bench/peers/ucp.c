/* Raw UCP's tagged messages, with the buffers, the warm-up and the window of ucomm-perf, which ucx_perftest lacks. */
#include "exchange.h"
#include "ucp_pair.h"

#include <stdio.h>

/* Naming the memory's kind spares UCX a look-up. */
static const ucp_request_param_t on_host = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                            .memory_type = UCS_MEMORY_TYPE_HOST};

static ucp_side side;
static ucs_status_ptr_t window[EXCHANGE_WINDOW];

static void start_send(size_t place, void *data, size_t size)
{
    window[place] = ucp_tag_send_nbx(side.endpoint, data, size, 0, &on_host);
}

static void start_receive(size_t place, void *data, size_t size)
{
    window[place] = ucp_tag_recv_nbx(side.worker, data, size, 0, UINT64_MAX, &on_host);
}

static void finish(size_t place)
{
    ucp_pair_finish(&side, window[place], false);
}

static void send_message(void *data, size_t size)
{
    start_send(0, data, size);
    finish(0);
}

static void receive_message(void *data, size_t size)
{
    start_receive(0, data, size);
    finish(0);
}

static void join_as_listener(const plan *wanted, int to_client)
{
    dprintf(to_client, "started");
    pin_thread(wanted->listener_cpu);
    side = ucp_pair_join(false, UCP_FEATURE_TAG);
}

static void join_as_client(const plan *wanted, const char *unused)
{
    (void)unused;
    pin_thread(wanted->client_cpu);
    side = ucp_pair_join(true, UCP_FEATURE_TAG);
}

int main(int argc, char **argv)
{
    library peer = {.send = send_message,
                    .receive = receive_message,
                    .start_send = start_send,
                    .start_receive = start_receive,
                    .finish = finish,
                    .listen = join_as_listener,
                    .connect = join_as_client};
    ucp_pair_prepare();
    return exchange_fork(&peer, argc, argv);
}
