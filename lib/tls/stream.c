/* The records of one connection. */
#include "base/bytes.h"
#include "tls/internal.h"

#include <errno.h>
#include <stdlib.h>

/* AES-GCM is safe for some 2^24 records under one key (RFC 8446, 5.5), and OpenSSL 3.0 does not count them. */
#define RECORDS_PER_KEY 65536

static int take_input(BIO *bio, char *bytes, size_t size, size_t *count)
{
    struct tls *tls = BIO_get_data(bio);
    *count = smaller(size, tls->input_size);
    BIO_clear_retry_flags(bio);
    if (*count == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(bytes, tls->input, *count);
    tls->input += *count;
    tls->input_size -= *count;
    return 1;
}

static int give_output(BIO *bio, const char *bytes, size_t size, size_t *count)
{
    struct tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    tls->lacks_memory |= !byte_queue_push(tls->output, bytes, size);
    *count = tls->lacks_memory ? 0 : size;
    return !tls->lacks_memory;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *tls_make_memory_method(void)
{
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "libucomm");
    if (method != NULL) {
        BIO_meth_set_read_ex(method, take_input);
        BIO_meth_set_write_ex(method, give_output);
        BIO_meth_set_ctrl(method, control);
    }
    return method;
}

void tls_destroy(struct tls *tls)
{
    if (tls != NULL) {
        ENTER_OPENSSL()
        SSL_free(tls->ssl);
        free(tls->identity);
        free(tls);
    }
}

void tls_set_output(struct tls *tls, struct byte_queue *output)
{
    tls->output = output;
}

size_t tls_feed(struct tls *tls, const uint8_t *bytes, size_t size)
{
    size_t left = tls->input_size;
    tls->input = bytes;
    tls->input_size = size;
    return left;
}

bool tls_write(struct tls *tls, const void *bytes, size_t size)
{
    ENTER_OPENSSL(false)
    tls->records_with_key += (unsigned)(size / TLS_RECORD_MAX) + 1;
    if (tls->records_with_key >= RECORDS_PER_KEY) {
        tls->records_with_key = 0;
        SSL_key_update(tls->ssl, SSL_KEY_UPDATE_NOT_REQUESTED);
    }
    if (!SSL_write_ex(tls->ssl, bytes, size, &size)) {
        ERR_clear_error();
        return false;
    }
    return true;
}

/* SSL_get_error is of no use here, since it takes an error that the program has left in the queue for ours. */
ssize_t tls_read(struct tls *tls, void *bytes, size_t size)
{
    ENTER_OPENSSL(-1)
    size_t total = 0;
    while (total < size && !tls->has_ended && (tls->input_size > 0 || SSL_pending(tls->ssl) > 0)) {
        size_t count;
        if (SSL_read_ex(tls->ssl, (uint8_t *)bytes + total, size - total, &count)) {
            total += count;
        } else if (!SSL_want_read(tls->ssl)) {
            tls->has_ended = true;
            tls->error = tls_take_error();
        }
    }
    return total == 0 && tls->has_ended ? -1 : (ssize_t)total;
}

int tls_error(const struct tls *tls)
{
    if (tls->lacks_memory || ERR_GET_REASON(tls->error) == ERR_R_MALLOC_FAILURE) {
        return ENOMEM;
    }
    return tls->error == 0 ? 0 : EBADMSG;
}
