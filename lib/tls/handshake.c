/* One connection's handshake: whom it accepts, who the peer has proved to be, and why a peer was denied. */
#include "base/bytes.h"
#include "tls/internal.h"

#include <errno.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#define IDENTITY_MAX 2048 /* SPIFFE's limit for a URI */

static bool expect_names(SSL *ssl, const char *names)
{
    for (const char *name = names; *name != '\0'; name += *name == ',') {
        size_t length = strcspn(name, ",");
        if (!X509_VERIFY_PARAM_add1_host(SSL_get0_param(ssl), name, length)) {
            return false;
        }
        name += length;
    }
    return true;
}

static bool set_role(const struct tls *tls, const char *dialled_host)
{
    const struct tls_settings *settings = tls->context->settings;
    (dialled_host != NULL ? SSL_set_connect_state : SSL_set_accept_state)(tls->ssl);
    if (settings->secret != NULL) {
        /* A listener that has no certificate can finish only with the key. A client trusts no certificate. */
        SSL_set_verify(tls->ssl, dialled_host != NULL ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
        return true;
    }
    SSL_set_verify(tls->ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (settings->peer_names != NULL) {
        return expect_names(tls->ssl, settings->peer_names);
    }
    return dialled_host == NULL || SSL_set1_host(tls->ssl, dialled_host); /* which takes a numeric address too */
}

struct tls *tls_create(struct tls_context *context, const char *dialled_host, struct byte_queue *output)
{
    ENTER_OPENSSL(NULL)
    struct tls *tls = malloc(sizeof *tls);
    if (tls == NULL) {
        return NULL;
    }
    *tls = (struct tls){.ssl = SSL_new(context->ssl), .context = context, .output = output};
    BIO *memory = tls->ssl != NULL ? BIO_new(context->memory) : NULL;
    if (memory != NULL) {
        BIO_set_data(memory, tls);
        SSL_set_bio(tls->ssl, memory, memory);
    }
    if (memory == NULL || !set_role(tls, dialled_host)) {
        ERR_clear_error();
        tls_destroy(tls);
        return NULL;
    }
    return tls;
}

static const ASN1_STRING *find_name(const X509 *certificate, const GENERAL_NAMES *alternatives)
{
    for (int i = 0; i < sk_GENERAL_NAME_num(alternatives); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(alternatives, i);
        if (name->type == GEN_DNS || name->type == GEN_URI || name->type == GEN_EMAIL) {
            return name->d.ia5;
        }
    }
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    return index >= 0 ? X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)) : NULL;
}

/* A name is never cut or cleaned, since that could make it another peer's. */
static int keep_identity(struct tls *tls, const unsigned char *name, int length, struct failure *failure)
{
    bool is_fit = length >= 0 && length <= IDENTITY_MAX;
    for (int i = 0; is_fit && i < length; i++) {
        is_fit = name[i] >= ' ';
    }
    if (!is_fit) {
        return FAIL(failure, UCOMM_E_DENIED,
                    "the name in the peer's certificate has a control character, or more than %d bytes", IDENTITY_MAX);
    }
    tls->identity = strndup((const char *)name, (size_t)length);
    return tls->identity != NULL ? UCOMM_OK : FAIL_NO_MEMORY(failure);
}

static int read_identity(struct tls *tls, const X509 *certificate, struct failure *failure)
{
    GENERAL_NAMES *alternatives = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    const ASN1_STRING *name = find_name(certificate, alternatives);
    unsigned char *text = NULL;
    int status = UCOMM_OK;
    if (name != NULL) {
        int length = ASN1_STRING_to_UTF8(&text, name);
        status = keep_identity(tls, text, length, failure);
    }
    OPENSSL_free(text);
    GENERAL_NAMES_free(alternatives);
    ERR_clear_error();
    return status;
}

int tls_shake_hands(struct tls *tls, struct failure *failure)
{
    ENTER_OPENSSL(FAIL_EXITING(failure))
    if (SSL_do_handshake(tls->ssl) <= 0) {
        tls->error = tls_take_error();
        return tls->error == 0 && SSL_want_read(tls->ssl) ? UCOMM_E_BUSY : tls_explain_denial(tls, failure);
    }
    /* OpenSSL has seen to this already. It is checked again, because all else rests on it. */
    const X509 *certificate = SSL_get0_peer_certificate(tls->ssl);
    if (tls->context->settings->secret != NULL ? !SSL_session_reused(tls->ssl)
                                               : certificate == NULL || SSL_get_verify_result(tls->ssl) != X509_V_OK) {
        return FAIL(failure, UCOMM_E_DENIED, "the peer has not proved itself");
    }
    return certificate != NULL ? read_identity(tls, certificate, failure) : UCOMM_OK;
}

char *tls_take_identity(struct tls *tls)
{
    char *identity = tls->identity;
    tls->identity = NULL;
    return identity;
}

static int explain_rejection(const struct tls *tls, long verdict, struct failure *failure)
{
    const struct tls_settings *settings = tls->context->settings;
    X509_VERIFY_PARAM *wanted = SSL_get0_param(tls->ssl);
    if (settings->secret != NULL) {
        return FAIL(failure, UCOMM_E_DENIED, "the peer has a certificate, and this side has a secret");
    }
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH) {
        return FAIL(failure, UCOMM_E_DENIED, "the peer's certificate lacks the name %s (see the setting peer-name)",
                    settings->peer_names != NULL ? settings->peer_names : X509_VERIFY_PARAM_get0_host(wanted, 0));
    }
    if (verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
        return FAIL(failure, UCOMM_E_DENIED,
                    "the peer's certificate lacks the address that was dialled (see the setting peer-name)");
    }
    bool is_foreign = verdict == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
                      verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
                      verdict == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN;
    return FAIL(failure, UCOMM_E_DENIED, "the peer's certificate %s: %s",
                is_foreign ? "is from no CA of the ca-file" : "is not valid", X509_verify_cert_error_string(verdict));
}

/* For a wrong key, OpenSSL 3.0 sends illegal_parameter, and RFC 8446 asks for decrypt_error. */
static int explain_alert(const struct tls *tls, int alert, struct failure *failure)
{
    const char *cause = "the peer has ended the TLS handshake";
    if (tls->context->settings->secret != NULL) {
        if (alert == SSL_AD_DECRYPT_ERROR || alert == SSL_AD_ILLEGAL_PARAMETER) {
            cause = "the peer has another secret";
        }
    } else if (alert == SSL_AD_HANDSHAKE_FAILURE) {
        cause = "the peer takes no certificate like ours, and may have a secret instead";
    } else if (alert == SSL_AD_BAD_CERTIFICATE) {
        cause = "the peer has rejected our certificate: it lacks a name that the peer wants, or is not valid yet";
    } else if (alert != SSL_AD_PROTOCOL_VERSION && alert != SSL_AD_INTERNAL_ERROR) {
        cause = "the peer has rejected our certificate";
    }
    return FAIL(failure, UCOMM_E_DENIED, "%s (TLS alert: %s)", cause, SSL_alert_desc_string_long(alert));
}

int tls_explain_denial(const struct tls *tls, struct failure *failure)
{
    ENTER_OPENSSL(FAIL_EXITING(failure))
    int reason = ERR_GET_LIB(tls->error) == ERR_LIB_SSL ? ERR_GET_REASON(tls->error) : 0;
    if (tls_error(tls) == ENOMEM) {
        return FAIL_NO_MEMORY(failure);
    }
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        return explain_rejection(tls, SSL_get_verify_result(tls->ssl), failure);
    }
    if (reason >= SSL_AD_REASON_OFFSET && reason <= SSL_AD_REASON_OFFSET + UINT8_MAX) {
        return explain_alert(tls, reason - SSL_AD_REASON_OFFSET, failure);
    }
    if (reason == SSL_R_BINDER_DOES_NOT_VERIFY) {
        return FAIL(failure, UCOMM_E_DENIED, "the peer has another secret");
    }
    if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST || reason == SSL_R_UNEXPECTED_MESSAGE) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the peer is not a libucomm");
    }
    return FAIL(failure, UCOMM_E_DENIED, "the peer has not shown %s (TLS: %s)",
                tls->context->settings->secret != NULL ? "the secret" : "a valid certificate",
                tls->error != 0 ? tls_describe_error(tls->error) : "it closed the connection");
}
