/* Stands in for OpenSSL in a build without it. No context is ever made, and so the rest is never called. */
#include "tls/tls.h"

const char *const tls_absence = "this libucomm was built without OpenSSL";

/* NOLINTBEGIN(readability-non-const-parameter,misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

int tls_context_create(const struct tls_settings *settings, struct tls_context **context, struct failure *failure)
{
    return FAIL(failure, UCOMM_E_UNSUPPORTED, "%s", tls_absence);
}

void tls_context_destroy(struct tls_context *context)
{
}

struct tls *tls_create(struct tls_context *context, const char *dialled_host, struct byte_queue *output)
{
    return NULL;
}

void tls_destroy(struct tls *tls)
{
}

void tls_set_output(struct tls *tls, struct byte_queue *output)
{
}

size_t tls_feed(struct tls *tls, const uint8_t *bytes, size_t size)
{
    return 0;
}

int tls_shake_hands(struct tls *tls, struct failure *failure)
{
    return tls_explain_denial(tls, failure);
}

char *tls_take_identity(struct tls *tls)
{
    return NULL;
}

bool tls_write(struct tls *tls, const void *bytes, size_t size)
{
    return false;
}

ssize_t tls_read(struct tls *tls, void *bytes, size_t size)
{
    return -1;
}

int tls_error(const struct tls *tls)
{
    return 0;
}

int tls_explain_denial(const struct tls *tls, struct failure *failure)
{
    return FAIL(failure, UCOMM_E_UNSUPPORTED, "%s", tls_absence);
}

bool tls_mac_make(uint64_t key, const void *bytes, size_t size, uint8_t mac[TLS_MAC_SIZE])
{
    return false;
}

bool tls_mac_matches(uint64_t key, const void *bytes, size_t size, const uint8_t mac[TLS_MAC_SIZE])
{
    return false;
}
/* NOLINTEND(readability-non-const-parameter,misc-unused-parameters) */
