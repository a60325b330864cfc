#include "certificates.h"

#include "support/scratch.h"
#include "support/support.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/mman.h>

#define DAY_SECONDS 86400L
#define FILE_MAX 8192

// Another process can open it by this path too, and nothing is left after a failed test.
const char *file_with(const void *contents, size_t length)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    assert_int_equal(write(fd, contents, length), length);
    char *path = scratch_allocate(64);
    snprintf(path, 64, "/proc/%d/fd/%d", getpid(), fd);
    return path;
}

char *file_contents(const char *path)
{
    char *text = scratch_allocate(FILE_MAX);
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    assert_true(fread(text, 1, FILE_MAX - 1, file) > 0);
    fclose(file);
    return text;
}

static const char *save(BIO *text)
{
    char *contents;
    long length = BIO_get_mem_data(text, &contents);
    const char *path = file_with(contents, (size_t)length);
    BIO_free(text);
    return path;
}

static void add_extension(X509 *made, int kind, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, kind, value);
    assert_true(extension != NULL && X509_add_ext(made, extension, -1));
    X509_EXTENSION_free(extension);
}

static void sign(X509 *made, const certificate *issuer)
{
    BIO *text = BIO_new_file(issuer->file, "r");
    BIO *key_text = BIO_new_file(issuer->key_file, "r");
    X509 *above = PEM_read_bio_X509(text, NULL, NULL, NULL);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_text, NULL, NULL, NULL);
    assert_true(X509_set_issuer_name(made, X509_get_subject_name(above)) && X509_sign(made, key, EVP_sha256()));
    EVP_PKEY_free(key);
    X509_free(above);
    BIO_free(key_text);
    BIO_free(text);
}

certificate certificate_make(certificate_plan plan)
{
    static long serial;
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *made = X509_new();
    X509_NAME *subject = X509_get_subject_name(made);
    assert_true(
        X509_set_version(made, X509_VERSION_3) && ASN1_INTEGER_set(X509_get_serialNumber(made), ++serial) &&
        X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8, (const unsigned char *)plan.common_name, -1, -1, 0) &&
        X509_gmtime_adj(X509_getm_notBefore(made), -2 * DAY_SECONDS) &&
        X509_gmtime_adj(X509_getm_notAfter(made), plan.has_expired ? -DAY_SECONDS : DAY_SECONDS) &&
        X509_set_pubkey(made, key));
    if (plan.alternatives != NULL) {
        add_extension(made, NID_subject_alt_name, plan.alternatives);
    }
    if (plan.issuer != NULL) {
        sign(made, plan.issuer);
    } else {
        add_extension(made, NID_basic_constraints, "critical,CA:TRUE");
        assert_true(X509_set_issuer_name(made, subject) && X509_sign(made, key, EVP_sha256()));
    }
    BIO *text = BIO_new(BIO_s_mem());
    BIO *key_text = BIO_new(BIO_s_mem());
    assert_true(PEM_write_bio_X509(text, made) &&
                PEM_write_bio_PrivateKey(key_text, key, plan.password != NULL ? EVP_aes_128_cbc() : NULL, NULL, 0, NULL,
                                         (void *)plan.password));
    X509_free(made);
    EVP_PKEY_free(key);
    return (certificate){save(text), save(key_text)};
}
