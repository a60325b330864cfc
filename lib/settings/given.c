#include "settings/given.h"

#include "settings/key_name.h"
#include "settings/security.h"
#include "ucomm/library.h"
#include "ucx/value.h"

#include <stdio.h>
#include <string.h>

#define QUOTED_MAX 80

struct quoted {
    char text[QUOTED_MAX];
};

static struct quoted quote(const char *text, size_t length)
{
    struct quoted quoted;
    text_copy_printable(quoted.text, sizeof quoted.text, text, length);
    return quoted;
}

static const char *noun_for(const struct given *given)
{
    return given->origin == FROM_ENVIRONMENT ? "variable" : "setting";
}

static int refuse_value(const struct given *given, const char *expected)
{
    struct quoted key = quote(given->key, given->key_length);
    struct quoted value = quote(given->value, strlen(given->value));
    return FAIL_CALL(UCOMM_E_INVALID, "the %s %s has the bad value \"%s\"; expected: %s", noun_for(given), key.text,
                     value.text, expected);
}

static int refuse_key(const struct given *given, const char *guess)
{
    struct quoted key = quote(given->key, given->key_length);
    if (guess != NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "the %s \"%s\" is unknown; did you mean %s?", noun_for(given), key.text,
                         guess);
    }
    return FAIL_CALL(UCOMM_E_INVALID,
                     "the %s \"%s\" is unknown to libucomm, and to UCX %s with the modules that it has here",
                     noun_for(given), key.text, ucomm_ucx_version());
}

static int copy_value(const struct given *given, char value[UCX_VALUE_MAX])
{
    return text_copy_unwrapped(value, UCX_VALUE_MAX, given->value, strlen(given->value))
               ? UCOMM_OK
               : refuse_value(given, "fewer than 1,024 characters");
}

static int take_ours(ucomm_settings *settings, const struct own_key *key, const struct given *given)
{
    char value[UCX_VALUE_MAX];
    struct failure expected;
    if (key->is_of_security) {
        return security_take(settings, key, given);
    }
    int status = copy_value(given, value);
    if (status != UCOMM_OK || (value[0] == '\0' && given->origin == FROM_ENVIRONMENT)) {
        return status;
    }
    if (own_key_read(key, value, &settings->own, &expected) != UCOMM_OK) {
        return refuse_value(given, expected.cause);
    }
    return settings_record(settings, key->name, value, given->origin, "");
}

static int check_with_ucx(const struct ucx_row *row, const char *value, const struct given *given)
{
    bool is_taken = false;
    int status = ucx_row_check(row, value, &is_taken, call_failure());
    return status != UCOMM_OK || is_taken ? status : refuse_value(given, ucx_value_expected(row));
}

/* Sites share one UCX_TLS between many builds of UCX, so an unknown name in the variable only gets UCX's warning. */
static int check_transports(const struct ucx_catalog *catalog, const char *list, const struct given *given)
{
    char name[UCX_NAME_MAX];
    char expected[2 * UCX_NAME_MAX + QUOTED_MAX];
    if (list[0] == '\0' || !text_is_made_of(list, TEXT_DIGITS "abcdefghijklmnopqrstuvwxyz_,:^\\")) {
        return refuse_value(given, "a list of transports such as rc,tcp,sm, or \"all\"");
    }
    if (given->origin == FROM_ENVIRONMENT || !ucx_value_find_unknown_transport(catalog, list, name)) {
        return UCOMM_OK;
    }
    struct quoted unknown = quote(name, strlen(name));
    snprintf(expected, sizeof expected, "a list of transports such as rc,tcp,sm, and \"%s\" is not one", unknown.text);
    return refuse_value(given, expected);
}

/* Only the first item is used, and a typo in it would silently turn rdmacm off. */
static int check_connection_manager(const char *list, const struct given *given)
{
    char first[UCX_NAME_MAX];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(list, ","), list);
    return given->origin == FROM_ENVIRONMENT || text_is_among(first, "rdmacm,tcp,sockcm,*")
               ? UCOMM_OK
               : refuse_value(given, "a list that starts with rdmacm or tcp");
}

/* UCX does not strip such characters, and ignores a list's item that has them. */
static bool has_stray_characters(const char *value)
{
    const char *inner = value;
    return text_unwrap(&inner, strlen(value)) < strlen(value) || strstr(value, ", ") != NULL ||
           strstr(value, " ,") != NULL;
}

static int take_ucx(ucomm_settings *settings, const struct ucx_catalog *catalog, const struct ucx_row *row,
                    struct ucx_key *key, const struct given *given)
{
    if (key->scope == UCX_OF_VARIABLE && given->origin != FROM_ENVIRONMENT) {
        return FAIL_CALL(UCOMM_E_INVALID,
                         "UCX %s takes %s only from the variable UCX_%s, set before the program starts",
                         ucomm_ucx_version(), key->name, key->name);
    }
    char value[UCX_VALUE_MAX];
    TRY(copy_value(given, value));
    TRY(ucx_value_tidy(row, value) ? check_with_ucx(row, value, given) : refuse_value(given, ucx_value_expected(row)));
    /* UCX reads its variables itself, just as they are. */
    if (given->origin == FROM_ENVIRONMENT) {
        TRY(check_with_ucx(row, given->value, given));
    }
    if (settings_is_read_already(key, given->origin) && has_stray_characters(given->value)) {
        TRY(refuse_value(given,
                         "no stray spaces, line ends, quotes or byte-order mark, since UCX has read it as it is"));
    }
    if (strcmp(key->name, "TLS") == 0) {
        TRY(check_transports(catalog, value, given));
    }
    if (strcmp(key->name, "SOCKADDR_TLS_PRIORITY") == 0) {
        TRY(check_connection_manager(value, given));
    }
    return settings_set_for_ucx(settings, key, value, given->origin);
}

int given_take_for_ucx(ucomm_settings *settings, const struct ucx_catalog *catalog, const char *name, const char *value,
                       enum origin origin)
{
    struct given given = {name, strlen(name), value, origin};
    struct key_name read;
    struct ucx_key key;
    const struct ucx_row *row =
        key_name_read(name, given.key_length, &read) ? ucx_catalog_find(catalog, read.as_ucx, &key) : NULL;
    return row != NULL ? take_ucx(settings, catalog, row, &key, &given) : refuse_key(&given, NULL);
}

/* Other programs, and other versions of UCX, have variables with these prefixes. Only a near miss is an error. */
static int take_variable(ucomm_settings *settings, const struct ucx_catalog *catalog, const struct key_name *name,
                         const struct given *given)
{
    struct ucx_key key;
    const struct ucx_row *row = ucx_catalog_find(catalog, name->as_ucx, &key);
    if (name->has_ucx_prefix) {
        return row != NULL ? take_ucx(settings, catalog, row, &key, given) : UCOMM_OK;
    }
    const struct own_key *ours = key_name_find_ours(name);
    if (ours != NULL) {
        return take_ours(settings, ours, given);
    }
    char variable[sizeof "UCOMM_" + UCX_NAME_MAX];
    if (row != NULL && key.scope == UCX_OF_CONTEXT) {
        snprintf(variable, sizeof variable, "UCX_%s", key.name);
        return refuse_key(given, variable);
    }
    const char *guess = key_name_guess_ours(name);
    if (guess == NULL) {
        return UCOMM_OK;
    }
    snprintf(variable, sizeof variable, "UCOMM_%s", guess);
    text_upper(variable);
    text_replace(variable, '-', '_');
    return refuse_key(given, variable);
}

static bool is_a_word_for_net_devices(const char *typed)
{
    char value[sizeof NET_DEVICES_WORDS];
    return text_copy_unwrapped(value, sizeof value, typed, strlen(typed)) && text_is_among(value, NET_DEVICES_WORDS);
}

static int take_option(ucomm_settings *settings, const struct ucx_catalog *catalog, const struct key_name *name,
                       const struct given *given)
{
    struct ucx_key key;
    const struct own_key *ours = key_name_find_ours(name);
    if (ours != NULL && !name->looks_like_ucx) {
        return take_ours(settings, ours, given);
    }
    const struct ucx_row *row = name->has_our_prefix ? NULL : ucx_catalog_find(catalog, name->as_ucx, &key);
    /* Only net-devices is both ours and UCX's. */
    if (ours != NULL && (row == NULL || is_a_word_for_net_devices(given->value))) {
        return take_ours(settings, ours, given);
    }
    /* Older versions of UCX wanted CONN_NB for TCP_CONN_NB, and programs written for them still say so. */
    char completions[UCX_NAMES_MAX];
    size_t count = row == NULL && !name->has_our_prefix ? ucx_catalog_complete(catalog, name->as_ucx, completions) : 0;
    if (count == 1) {
        row = ucx_catalog_find(catalog, completions, &key);
    }
    if (row != NULL) {
        return take_ucx(settings, catalog, row, &key, given);
    }
    if (count > 1) {
        return FAIL_CALL(UCOMM_E_INVALID, "the setting %s needs its transport's prefix; it could be %s", name->as_ucx,
                         completions);
    }
    const char *guess = key_name_guess_ours(name);
    return refuse_key(given, guess != NULL ? guess : key_name_guess_ucx(name, catalog));
}

int given_take(ucomm_settings *settings, const struct ucx_catalog *catalog, const struct given *given)
{
    struct key_name name;
    bool is_variable = given->origin == FROM_ENVIRONMENT;
    if (!key_name_read(given->key, given->key_length, &name)) {
        return is_variable ? UCOMM_OK : refuse_key(given, NULL);
    }
    return is_variable ? take_variable(settings, catalog, &name, given) : take_option(settings, catalog, &name, given);
}
