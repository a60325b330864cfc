/* TLS 1.3, and the only OpenSSL calls. Nothing here touches a socket: records are fed in from memory, and are appended
 * to a queue. Both sides always prove themselves, with one shared secret or with certificates. See docs/security.md. */
#ifndef UCOMM_TLS_TLS_H
#define UCOMM_TLS_TLS_H

#include "base/byte_queue.h"
#include "base/failure.h"

#include <sys/types.h>

#define TLS_RECORD_MAX 16384    /* of plain bytes */
#define TLS_RECORD_OVERHEAD 22  /* its header, its type and its tag */
#define TLS_HANDSHAKE_RECORD 22 /* the first byte that a client sends */
#define TLS_MAJOR_VERSION 3     /* the second */
#define TLS_MAC_SIZE 32

/* Why this build has no TLS, or NULL. */
extern const char *const tls_absence;

/* Either `secret` or the three files are set. */
struct tls_settings {
    const char *secret;
    const char *certificate_file;
    const char *key_file;
    const char *ca_file;
    const char *peer_names; /* with commas between; "" for any name, and NULL for the host that a client has dialled */
};

/* Several threads may use it at once. The settings must outlive it. */
struct tls_context;

int tls_context_create(const struct tls_settings *settings, struct tls_context **context, struct failure *failure);
void tls_context_destroy(struct tls_context *context);

/* One side of one connection. */
struct tls;

/* `dialled_host` is a name or a numeric address, and is NULL on the listener's side. Returns NULL without memory. */
struct tls *tls_create(struct tls_context *context, const char *dialled_host, struct byte_queue *output);

/* NULL is ignored. No close_notify is sent: the close handshake above it already tells a close from a cut. */
void tls_destroy(struct tls *tls);

void tls_set_output(struct tls *tls, struct byte_queue *output);

/* Lends it bytes that have arrived, in place of those that it had. Returns how many of those it had not taken. */
size_t tls_feed(struct tls *tls, const uint8_t *bytes, size_t size);

/* Goes on with the handshake. Returns UCOMM_E_BUSY while it needs more bytes. A client is done before the listener has
 * checked its certificate, and learns of a denial only when it reads. */
int tls_shake_hands(struct tls *tls, struct failure *failure);

/* The name in the peer's certificate, which becomes the caller's to free, or NULL. */
char *tls_take_identity(struct tls *tls);

/* Returns false without memory, after which the stream is broken. */
bool tls_write(struct tls *tls, const void *bytes, size_t size);

/* Returns how many bytes it has decrypted, which is 0 if it needs more, or -1 once the stream has ended or broken. */
ssize_t tls_read(struct tls *tls, void *bytes, size_t size);

/* After that -1: 0 for the peer's close_notify, ENOMEM, or EBADMSG. */
int tls_error(const struct tls *tls);

/* The same as a failure of the handshake. Returns its status. */
int tls_explain_denial(const struct tls *tls, struct failure *failure);

/* HMAC-SHA-256. Both return false without memory. */
bool tls_mac_make(uint64_t key, const void *bytes, size_t size, uint8_t mac[TLS_MAC_SIZE]);
bool tls_mac_matches(uint64_t key, const void *bytes, size_t size, const uint8_t mac[TLS_MAC_SIZE]);

#endif
