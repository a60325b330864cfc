/*
 * A plain TLS 1.3 stream over TCP, with libucomm's cipher and no framing. A buffer lies between OpenSSL and the socket
 * in each direction, since a system call for each record would cost a third of the bandwidth. The link says how it
 * waits:
 *
 *   spinning  Its socket is nonblocking, and it tries again at once.
 *   blocking  It sleeps in the kernel.
 */
#include "exchange.h"

#include <err.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>

enum {
    BUFFER_BYTES = 256 << 10,
    KEY_BYTES = 32
};

static SSL *stream;

static void require(long is_done, const char *call)
{
    if (is_done <= 0) {
        ERR_print_errors_fp(stderr);
        errx(EXIT_FAILURE, "%s has failed", call);
    }
}

static void send_all(void *data, size_t size)
{
    for (size_t count; !SSL_write_ex(stream, data, size, &count);) {
        require(SSL_want_write(stream), "SSL_write");
    }
    while (BIO_flush(SSL_get_wbio(stream)) <= 0) {
        require(BIO_should_retry(SSL_get_wbio(stream)), "BIO_flush");
    }
}

static void receive_all(void *data, size_t size)
{
    for (size_t done = 0, count; done < size; done += count) {
        if (!SSL_read_ex(stream, (char *)data + done, size - done, &count)) {
            require(SSL_want_read(stream), "SSL_read");
            count = 0;
        }
    }
}

/* The key protects nothing, so any will do. */
static unsigned listeners_key(SSL *ssl, const char *name, unsigned char *key, unsigned capacity)
{
    (void)ssl;
    (void)name;
    (void)capacity;
    memset(key, 1, KEY_BYTES);
    return KEY_BYTES;
}

static unsigned clients_key(SSL *ssl, const char *hint, char *name, unsigned name_capacity, unsigned char *key,
                            unsigned capacity)
{
    (void)hint;
    snprintf(name, name_capacity, "bench");
    return listeners_key(ssl, name, key, capacity);
}

static void start(const plan *wanted, int fd, bool is_client)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    require(context != NULL && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") && SSL_CTX_set_num_tickets(context, 0),
            "SSL_CTX_new");
    SSL_CTX_set_psk_server_callback(context, listeners_key);
    SSL_CTX_set_psk_client_callback(context, clients_key);
    stream = SSL_new(context);
    SSL_CTX_free(context);
    BIO *buffer = BIO_new(BIO_f_buffer());
    require(stream != NULL && buffer != NULL && BIO_set_buffer_size(buffer, BUFFER_BYTES), "SSL_new");
    BIO_push(buffer, BIO_new_socket(fd, BIO_CLOSE));
    SSL_set_bio(stream, buffer, buffer);
    require(BIO_set_tcp_ndelay(fd, 1), "TCP_NODELAY");
    require(is_client ? SSL_connect(stream) : SSL_accept(stream), "the handshake");
    require(BIO_socket_nbio(fd, plan_choose(wanted->link, "spinning", "blocking")), "FIONBIO");
}

static void accept_client(const plan *wanted, int to_client)
{
    BIO *listener = BIO_new_accept("127.0.0.1:0");
    require(listener != NULL && BIO_do_accept(listener) > 0, "listen");
    dprintf(to_client, "127.0.0.1:%s", BIO_get_accept_port(listener));
    int fd = BIO_accept_ex((int)BIO_get_fd(listener, NULL), NULL, 0);
    require(fd >= 0, "accept");
    BIO_free(listener);
    start(wanted, fd, false);
}

static void connect_to(const plan *wanted, const char *address)
{
    BIO *connection = BIO_new_connect(address);
    require(connection != NULL && BIO_do_connect(connection) > 0 && BIO_set_close(connection, BIO_NOCLOSE), "connect");
    int fd = (int)BIO_get_fd(connection, NULL);
    BIO_free(connection);
    start(wanted, fd, true);
}

int main(int argc, char **argv)
{
    const library peer = {.send = send_all, .receive = receive_all, .listen = accept_client, .connect = connect_to};
    return exchange_fork(&peer, argc, argv);
}
