// Certificates and their keys, made afresh in files that go when the program ends.
#ifndef TEST_SECURITY_CERTIFICATES_H
#define TEST_SECURITY_CERTIFICATES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct certificate {
    const char *file;
    const char *key_file;
} certificate;

typedef struct certificate_plan {
    const char *common_name;
    const char *alternatives;  // Such as "DNS:a.test,IP:127.0.0.1", or NULL.
    const certificate *issuer; // NULL for a CA, which signs itself.
    bool has_expired;
    const char *password; // For the key, or NULL.
} certificate_plan;

certificate certificate_make(certificate_plan plan);
#define CERTIFICATE(...) certificate_make((certificate_plan){.common_name = __VA_ARGS__})

// The path of a new file with these bytes, which also goes when the program ends.
const char *file_with(const void *contents, size_t length);

// In scratch memory, with a terminator.
char *file_contents(const char *path);

#endif
