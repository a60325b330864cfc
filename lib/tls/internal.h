/* What the files of this folder share. */
#ifndef UCOMM_TLS_INTERNAL_H
#define UCOMM_TLS_INTERNAL_H

#include "tls/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

struct tls_context {
    SSL_CTX *ssl;
    BIO_METHOD *memory;
    const struct tls_settings *settings;
    uint8_t key[SHA256_DIGEST_LENGTH]; /* the pre-shared key, if there is a secret */
};

struct tls {
    SSL *ssl;
    const struct tls_context *context;
    const uint8_t *input;
    size_t input_size;
    struct byte_queue *output;
    unsigned records_with_key; /* that we have sent since our last key update */
    bool has_ended;
    bool lacks_memory;   /* for its output */
    unsigned long error; /* OpenSSL's, or 0 */
    char *identity;
};

/* Empties this thread's queue of errors, where the program's own calls of OpenSSL would find ours. Returns the first
 * error, which is the cause of the others. */
static inline unsigned long tls_take_error(void)
{
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    return error;
}

/* In cleanup.c. Every entry point that calls OpenSSL starts with ENTER_OPENSSL. It returns from the function with that
 * value if OpenSSL has been cleaned up, and otherwise holds the clean-up off until the function returns. */
#define ENTER_OPENSSL(otherwise)                                                                                       \
    __attribute__((cleanup(tls_leave))) const bool may_enter = tls_enter();                                            \
    if (!may_enter) {                                                                                                  \
        return otherwise;                                                                                              \
    }
#define FAIL_EXITING(failure) FAIL((failure), UCOMM_E_STATE, "the process is exiting")
bool tls_start_openssl(void);
bool tls_enter(void);
void tls_leave(const bool *unused);

const char *tls_describe_error(unsigned long error);

/* In stream.c. Returns NULL without memory. */
BIO_METHOD *tls_make_memory_method(void);

#endif
