#include "settings/security.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Whoever captures one handshake can try guesses at leisure, so a password that people can remember is not enough. */
#define SECRET_LENGTH_MIN 32

#define HOW_TO_GET_ONE "\"ucomm-info secret\" makes a good one"

static bool has_control_character(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ') {
            return true;
        }
    }
    return false;
}

static int keep_secret(ucomm_settings *settings, const char *source, const char *text, size_t length)
{
    length = text_unwrap(&text, length);
    if (has_control_character(text, length)) {
        return FAIL_CALL(UCOMM_E_INVALID, "%s must be one line of ASCII or UTF-8 text; " HOW_TO_GET_ONE, source);
    }
    if (length < SECRET_LENGTH_MIN || length >= sizeof settings->secret) {
        return FAIL_CALL(UCOMM_E_INVALID, "%s is too %s: it must have %d to %zu characters; " HOW_TO_GET_ONE, source,
                         length < SECRET_LENGTH_MIN ? "short" : "long", SECRET_LENGTH_MIN, sizeof settings->secret - 1);
    }
    memcpy(settings->secret, text, length);
    settings->secret[length] = '\0';
    return UCOMM_OK;
}

/* An IP address would be sought among the certificate's DNS names, and never be found. */
static bool has_numeric_item(const char *list)
{
    for (const char *item = list; *item != '\0'; item += *item == ',') {
        size_t length = strcspn(item, ",");
        if (strspn(item, TEXT_DIGITS ".") == length) {
            return true;
        }
        item += length;
    }
    return false;
}

static int tidy_names(char *names)
{
    text_close_up(names);
    text_drop_empty_items(names);
    text_lower(names);
    if (names[0] == '\0' || !text_is_made_of(names, TEXT_DIGITS "abcdefghijklmnopqrstuvwxyz-_.,") ||
        has_numeric_item(names)) {
        return FAIL_CALL(
            UCOMM_E_INVALID,
            "peer-name is \"%s\"; expected: DNS names with commas between, such as kv.example.org or, for all "
            "below a domain, .example.org; or \"auto\", or \"any\"",
            names);
    }
    return UCOMM_OK;
}

/* Unlike other variables, an empty one does not count as unset: UCOMM_SECRET=$(cat missing) must not open a port. */
int security_take(ucomm_settings *settings, const struct own_key *key, const struct given *given)
{
    char value[UCX_VALUE_MAX];
    bool fits = text_copy_unwrapped(value, sizeof value, given->value, strlen(given->value));
    bool is_default = fits && text_is_among(value, key->default_value);
    if (strcmp(key->name, "secret") == 0 && !is_default) {
        explicit_bzero(value, sizeof value);
        TRY(keep_secret(settings, "the secret", given->value, strlen(given->value)));
        return settings_record(settings, key->name, "hidden", given->origin, "");
    }
    if (!fits || value[0] == '\0' || has_control_character(value, strlen(value)) || strstr(value, "-----") != NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "%s is %s; expected: %s, or \"%s\"", key->name,
                         fits && value[0] == '\0' ? "empty" : "too long, or looks like a file's contents",
                         strstr(key->name, "-file") != NULL ? "a file's path" : "names", key->default_value);
    }
    if (strcmp(key->name, "peer-name") == 0) {
        TRY(tidy_names(value));
    }
    return settings_record(settings, key->name, is_default ? key->default_value : value, given->origin, "");
}

/* NULL unless it has been given a value. */
static const struct entry *find_given(const ucomm_settings *settings, const char *key)
{
    const struct entry *entry = settings_entry(settings, key);
    return strcmp(entry->value, strcmp(key, "peer-name") == 0 ? "auto" : "none") != 0 ? entry : NULL;
}

/* A pipe could block for ever, and could be read by only one context. */
static int read_secret_file(ucomm_settings *settings, const char *path)
{
    bool may_be_secret = strlen(path) >= SECRET_LENGTH_MIN && path[0] != '/';
    const char *shown = may_be_secret ? "(not shown, since it may be the secret itself)" : path;
    char text[2 * sizeof settings->secret];
    struct stat file;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        return FAIL_ERRNO(call_failure(), errno, UCOMM_E_INVALID, "cannot read the secret-file %s", shown);
    }
    ssize_t length = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) ? read(fd, text, sizeof text) : -1;
    close(fd);
    if (length < 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "the secret-file %s is not a file that can be read", shown);
    }
    int status = keep_secret(settings, "the secret in the secret-file", text, (size_t)length);
    explicit_bzero(text, sizeof text);
    return status;
}

static int apply_secret(ucomm_settings *settings, enum origin stronger)
{
    const struct entry *secret = find_given(settings, "secret");
    const struct entry *file = find_given(settings, "secret-file");
    if (secret != NULL && file != NULL) {
        if (secret->origin == file->origin) {
            return FAIL_CALL(UCOMM_E_INVALID, "secret and secret-file are both given; choose one");
        }
        settings_entry(settings, secret->origin == stronger ? "secret-file" : "secret")->public.note =
            "no effect: a stronger source gives the secret in the other way";
    }
    if (file != NULL && (secret == NULL || file->origin == stronger)) {
        TRY(read_secret_file(settings, file->value));
    }
    settings->tls.secret = secret != NULL || file != NULL ? settings->secret : NULL;
    return UCOMM_OK;
}

static int apply_certificates(ucomm_settings *settings)
{
    const struct entry *certificate = find_given(settings, "certificate-file");
    const struct entry *key = find_given(settings, "key-file");
    const struct entry *ca = find_given(settings, "ca-file");
    const struct entry *names = find_given(settings, "peer-name");
    if (certificate == NULL && key == NULL && ca == NULL && names == NULL) {
        return UCOMM_OK;
    }
    if (settings->tls.secret != NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "a secret and the settings of certificates are both given; choose one way");
    }
    if (certificate == NULL || ca == NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "%s is missing: each side shows a certificate, and checks the other's",
                         certificate == NULL ? "certificate-file" : "ca-file");
    }
    settings->tls.certificate_file = certificate->value;
    settings->tls.key_file = (key != NULL ? key : certificate)->value;
    settings->tls.ca_file = ca->value;
    if (names != NULL) {
        settings->tls.peer_names = strcmp(names->value, "any") != 0 ? names->value : "";
    }
    return UCOMM_OK;
}

int security_apply(ucomm_settings *settings, enum origin stronger)
{
    TRY(apply_secret(settings, stronger));
    TRY(apply_certificates(settings));
    if (settings_are_secured(settings) && tls_absence != NULL) {
        return FAIL_CALL(UCOMM_E_UNSUPPORTED, "%s, and so can use no secret or certificate", tls_absence);
    }
    if (!settings_permit_clear_data(settings) &&
        (settings->own.links & (UCOMM_LINK_SHARED_MEMORY | UCOMM_LINK_SOCKET)) == 0) {
        settings_entry(settings, "links")->public.note =
            "no effect but to fail every connect: these links are in clear, and trusted-fabric is false";
    }
    return UCOMM_OK;
}
