/* A plain TCP socket at its fastest: TCP_NODELAY, no framing, and polling instead of sleeping. */
#include "exchange.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

static int connection;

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

static void send_without_delay(void)
{
    checked(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static void accept_client(const char *link, int to_client)
{
    (void)link;
    struct sockaddr_in address = loopback(0);
    int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    checked(listen(listener, 1), "listen");
    checked(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), "getsockname");
    dprintf(to_client, "%d", ntohs(address.sin_port));
    connection = checked(accept(listener, NULL, NULL), "accept");
    send_without_delay();
}

static void connect_to(const char *port)
{
    struct sockaddr_in address = loopback((uint16_t)strtoul(port, NULL, 10));
    connection = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(connect(connection, (struct sockaddr *)&address, sizeof address), "connect");
    send_without_delay();
}

int main(int argc, char **argv)
{
    library peer = {.send = send_all, .receive = receive_all, .listen = accept_client, .connect = connect_to};
    return exchange_fork(&peer, argc, argv);
}
