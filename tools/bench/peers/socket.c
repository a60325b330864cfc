/*
 * A plain socket, with no framing and one call for each message. The link says which, and how its receiver waits:
 *
 *   tcp, unix    It calls recv() again and again. TCP has TCP_NODELAY.
 *   tcp-batched  It calls recv() only once a batch has come. A spinning recv() holds the lock that the sender needs.
 *   unix-poll    It sleeps in poll(), as an event loop does.
 *   unix-wide    As unix, with room for a batch in the send buffer, which a Unix socket never grows by itself.
 */
#include "exchange.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BATCH_BYTES = 512 << 10
};

static int connection;
static int unix_pair[2]; /* The client's end and the listener's. */

static int checked(int result, const char *call)
{
    if (result < 0) {
        err(EXIT_FAILURE, "%s", call);
    }
    return result;
}

static size_t bytes_moved(ssize_t result)
{
    if (result == 0) {
        errx(EXIT_FAILURE, "the other side has gone");
    }
    return result < 0 && errno == EAGAIN ? 0 : (size_t)checked((int)result, "send or recv");
}

static void send_all(void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        done += bytes_moved(send(connection, (char *)data + done, size - done, MSG_DONTWAIT));
    }
}

static void receive_all(void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        done += bytes_moved(recv(connection, (char *)data + done, size - done, MSG_DONTWAIT));
    }
}

static size_t receive_when_readable(void *data, size_t size, int timeout_ms)
{
    while (checked(poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, timeout_ms), "poll") == 0) {
    }
    return bytes_moved(recv(connection, data, size, MSG_DONTWAIT));
}

static void receive_after_sleep(void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        done += receive_when_readable((char *)data + done, size - done, -1);
    }
}

/* The low-water mark must never be above what is sure to come. */
static void receive_in_batches(void *data, size_t size)
{
    static int mark;
    for (size_t done = 0; done < size;) {
        int wanted = size - done < BATCH_BYTES ? (int)(size - done) : BATCH_BYTES;
        if (wanted != mark) {
            mark = wanted;
            checked(setsockopt(connection, SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark), "SO_RCVLOWAT");
        }
        done += receive_when_readable((char *)data + done, size - done, 0);
    }
}

static void send_without_delay(void)
{
    checked(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void accept_client(const plan *wanted, int to_client)
{
    (void)wanted;
    struct sockaddr_in address = loopback(0);
    int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    checked(listen(listener, 1), "listen");
    checked(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), "getsockname");
    dprintf(to_client, "%d", ntohs(address.sin_port));
    connection = checked(accept(listener, NULL, NULL), "accept");
    send_without_delay();
}

static void connect_to(const plan *wanted, const char *port)
{
    (void)wanted;
    struct sockaddr_in address = loopback((uint16_t)strtoul(port, NULL, 10));
    connection = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(connect(connection, (struct sockaddr *)&address, sizeof address), "connect");
    send_without_delay();
}

static void take_listener_end(const plan *wanted, int to_client)
{
    (void)wanted;
    close(unix_pair[0]);
    connection = unix_pair[1];
    dprintf(to_client, "paired");
}

static void take_client_end(const plan *wanted, const char *address)
{
    (void)wanted;
    (void)address;
    close(unix_pair[1]);
    connection = unix_pair[0];
}

int main(int argc, char **argv)
{
    const char *link = plan_parse(argc, argv).link;
    library peer = {.send = send_all, .listen = accept_client, .connect = connect_to};
    if (strncmp(link, "unix", strlen("unix")) == 0) {
        checked(socketpair(AF_UNIX, SOCK_STREAM, 0, unix_pair), "socketpair");
        peer.listen = take_listener_end;
        peer.connect = take_client_end;
        if (strcmp(link, "unix-wide") == 0) {
            checked(setsockopt(unix_pair[0], SOL_SOCKET, SO_SNDBUF, &(int){BATCH_BYTES}, sizeof(int)), "SO_SNDBUF");
            link = "unix";
        }
        peer.receive = plan_choose(link, "unix", "unix-poll") ? receive_all : receive_after_sleep;
    } else {
        peer.receive = plan_choose(link, "tcp", "tcp-batched") ? receive_all : receive_in_batches;
    }
    return exchange_fork(&peer, argc, argv);
}
