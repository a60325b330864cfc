/* Sets OpenSSL up for a secret, or for certificates. */
#include "base/bytes.h"
#include "tls/internal.h"

#include <errno.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Part of the wire format. A pre-shared key is bound to one hash, and both of these suites have SHA-256. */
#define PSK_IDENTITY "ucomm"
#define CIPHER_SUITES "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256"
static const uint8_t first_suite[] = {0x13, 0x01};

const char *const tls_absence = NULL;

const char *tls_describe_error(unsigned long error)
{
    const char *text = ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return text != NULL ? text : "OpenSSL gives no reason";
}

static SSL_SESSION *make_session(SSL *ssl)
{
    const struct tls_context *context = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    const SSL_CIPHER *suite = SSL_CIPHER_find(ssl, first_suite);
    SSL_SESSION *session = suite != NULL ? SSL_SESSION_new() : NULL;
    if (session != NULL && SSL_SESSION_set1_master_key(session, context->key, sizeof context->key) &&
        SSL_SESSION_set_cipher(session, suite) && SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION)) {
        return session;
    }
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *ssl, const EVP_MD *hash, const unsigned char **name, size_t *length, SSL_SESSION **session)
{
    (void)hash;
    *name = (const unsigned char *)PSK_IDENTITY;
    *length = strlen(PSK_IDENTITY);
    *session = make_session(ssl);
    return *session != NULL;
}

static int find_key(SSL *ssl, const unsigned char *name, size_t length, SSL_SESSION **session)
{
    bool is_ours = length == strlen(PSK_IDENTITY) && memcmp(name, PSK_IDENTITY, length) == 0;
    *session = is_ours ? make_session(ssl) : NULL;
    return !is_ours || *session != NULL;
}

static bool use_secret(struct tls_context *context)
{
    const char *secret = context->settings->secret;
    SSL_CTX_set_psk_use_session_callback(context->ssl, offer_key);
    SSL_CTX_set_psk_find_session_callback(context->ssl, find_key);
    return SSL_CTX_set_app_data(context->ssl, context) &&
           EVP_Digest(secret, strlen(secret), context->key, NULL, EVP_sha256(), NULL);
}

/* OpenSSL would otherwise ask at the terminal. */
static int refuse_password(char *password, int size, int is_for_writing, void *was_asked)
{
    (void)is_for_writing;
    memset(password, 0, (size_t)size);
    *(bool *)was_asked = true;
    return -1;
}

/* Opening a pipe could block for ever. */
static int check_file(const char *key, const char *path, struct failure *failure)
{
    struct stat file;
    if (stat(path, &file) != 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_INVALID, "cannot read the %s %s", key, path);
    }
    return S_ISREG(file.st_mode) ? UCOMM_OK : FAIL(failure, UCOMM_E_INVALID, "the %s %s is not a file", key, path);
}

static int refuse_file(const char *key, const char *path, const char *contents, struct failure *failure)
{
    return FAIL(failure, UCOMM_E_INVALID, "cannot read %s from the %s %s, which must be PEM in ASCII or UTF-8: %s",
                contents, key, path, tls_describe_error(tls_take_error()));
}

static int load_key(SSL_CTX *ssl, const struct tls_settings *settings, struct failure *failure)
{
    bool is_encrypted = false;
    SSL_CTX_set_default_passwd_cb(ssl, refuse_password);
    SSL_CTX_set_default_passwd_cb_userdata(ssl, &is_encrypted);
    bool has_certificate = SSL_CTX_use_certificate_chain_file(ssl, settings->certificate_file);
    bool has_key = has_certificate && SSL_CTX_use_PrivateKey_file(ssl, settings->key_file, SSL_FILETYPE_PEM);
    SSL_CTX_set_default_passwd_cb(ssl, NULL);
    SSL_CTX_set_default_passwd_cb_userdata(ssl, NULL);
    if (!has_certificate) {
        return refuse_file("certificate-file", settings->certificate_file, "a certificate", failure);
    }
    if (is_encrypted) {
        return FAIL(failure, UCOMM_E_INVALID, "the key-file %s is encrypted, and no password can be given",
                    settings->key_file);
    }
    if (!has_key && ERR_GET_LIB(ERR_peek_error()) != ERR_LIB_X509) {
        return refuse_file("key-file", settings->key_file, "a private key", failure);
    }
    if (!has_key || !SSL_CTX_check_private_key(ssl)) {
        return FAIL(failure, UCOMM_E_INVALID, "the key in %s does not belong to the certificate in %s",
                    settings->key_file, settings->certificate_file);
    }
    return UCOMM_OK;
}

static int use_certificates(const struct tls_context *context, struct failure *failure)
{
    const struct tls_settings *settings = context->settings;
    TRY(check_file("certificate-file", settings->certificate_file, failure));
    TRY(check_file("key-file", settings->key_file, failure));
    TRY(check_file("ca-file", settings->ca_file, failure));
    TRY(load_key(context->ssl, settings, failure));
    if (!SSL_CTX_load_verify_file(context->ssl, settings->ca_file)) {
        return refuse_file("ca-file", settings->ca_file, "a certificate", failure);
    }
    /* An intermediate CA in the file is trusted by itself, so that it need not bring its root's other children. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context->ssl), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_mode(context->ssl, SSL_MODE_NO_AUTO_CHAIN);
    return UCOMM_OK;
}

/* Each option that matters is set, since openssl.cnf can change the defaults. Without tickets, every connection proves
 * itself afresh. */
static bool configure(SSL_CTX *ssl)
{
    SSL_CTX_clear_options(ssl, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_options(ssl, SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    return SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) && SSL_CTX_set_max_proto_version(ssl, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(ssl, CIPHER_SUITES) && SSL_CTX_set_num_tickets(ssl, 0);
}

static int start(struct tls_context *context, struct failure *failure)
{
    ERR_clear_error();
    if ((context->memory = tls_make_memory_method()) == NULL || (context->ssl = SSL_CTX_new(TLS_method())) == NULL ||
        !configure(context->ssl) || (context->settings->secret != NULL && !use_secret(context))) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED, "cannot set OpenSSL up: %s", tls_describe_error(tls_take_error()));
    }
    return context->settings->secret != NULL ? UCOMM_OK : use_certificates(context, failure);
}

static void free_context(struct tls_context *context)
{
    SSL_CTX_free(context->ssl);
    BIO_meth_free(context->memory);
    OPENSSL_cleanse(context->key, sizeof context->key);
    free(context);
}

int tls_context_create(const struct tls_settings *settings, struct tls_context **context, struct failure *failure)
{
    ENTER_OPENSSL(FAIL_EXITING(failure))
    if (!tls_start_openssl()) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED, "OpenSSL does not start; see to openssl.cnf");
    }
    struct tls_context *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    made->settings = settings;
    int status = start(made, failure);
    ERR_clear_error();
    if (status != UCOMM_OK) {
        free_context(made);
        return status;
    }
    *context = made;
    return UCOMM_OK;
}

void tls_context_destroy(struct tls_context *context)
{
    if (context != NULL) {
        ENTER_OPENSSL()
        free_context(context);
    }
}

bool tls_mac_make(uint64_t key, const void *bytes, size_t size, uint8_t mac[TLS_MAC_SIZE])
{
    ENTER_OPENSSL(false)
    uint8_t key_bytes[sizeof key];
    store_le(key_bytes, sizeof key, key);
    bool is_made = HMAC(EVP_sha256(), key_bytes, sizeof key_bytes, bytes, size, mac, NULL) != NULL;
    ERR_clear_error();
    return is_made;
}

bool tls_mac_matches(uint64_t key, const void *bytes, size_t size, const uint8_t mac[TLS_MAC_SIZE])
{
    uint8_t expected[TLS_MAC_SIZE];
    return tls_mac_make(key, bytes, size, expected) && CRYPTO_memcmp(expected, mac, TLS_MAC_SIZE) == 0;
}
