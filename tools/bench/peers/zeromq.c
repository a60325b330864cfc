/* ZeroMQ's PAIR sockets, over ipc or tcp, with its zero-copy calls on both sides. */
#include "exchange.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

static void *pair;

static void must(int result)
{
    if (result < 0) {
        errx(EXIT_FAILURE, "%s", zmq_strerror(zmq_errno()));
    }
}

static void send_message(void *data, size_t size)
{
    if (size <= EXCHANGE_COPIED_MAX) {
        must(zmq_send(pair, data, size, 0));
    } else {
        must(zmq_send_const(pair, data, size, 0));
    }
}

static void receive_message(void *data, size_t size)
{
    zmq_msg_t message;
    zmq_msg_init(&message);
    must(zmq_msg_recv(&message, pair, 0));
    if (zmq_msg_size(&message) != size) {
        errx(EXIT_FAILURE, "a message has the wrong length");
    }
    if (size <= EXCHANGE_COPIED_MAX) {
        memcpy(data, zmq_msg_data(&message), size);
    }
    zmq_msg_close(&message);
}

static void open_pair(void)
{
    pair = zmq_socket(zmq_ctx_new(), ZMQ_PAIR);
    must(pair ? 0 : -1);
}

static void bind_to(const plan *wanted, int to_client)
{
    char address[64] = "tcp://127.0.0.1:*";
    if (plan_choose(wanted->link, "shared-memory", "tcp")) {
        snprintf(address, sizeof address, "ipc://@ucomm-bench-%d", getpid());
    }
    open_pair();
    must(zmq_bind(pair, address));
    must(zmq_getsockopt(pair, ZMQ_LAST_ENDPOINT, address, &(size_t){sizeof address}));
    dprintf(to_client, "%s", address);
}

static void connect_to(const plan *wanted, const char *address)
{
    (void)wanted;
    open_pair();
    must(zmq_connect(pair, address));
}

int main(int argc, char **argv)
{
    library peer = {.send = send_message, .receive = receive_message, .listen = bind_to, .connect = connect_to};
    return exchange_fork(&peer, argc, argv);
}
