/* The effective settings: what the library acts on, and the record of it that users read back. */
#ifndef UCOMM_SETTINGS_SETTINGS_H
#define UCOMM_SETTINGS_SETTINGS_H

#include "settings/own.h"
#include "tls/tls.h"
#include "ucomm/settings.h"
#include "ucx/runtime.h"

enum origin {
    FROM_DEFAULT,
    FROM_FILE,
    FROM_LIBRARY,
    FROM_SWITCHES,
    FROM_ENVIRONMENT,
    FROM_OPTIONS
};

struct entry {
    struct list node;
    ucomm_effective_setting public;
    enum origin origin;
    char *value;
    char key[];
};

struct ucomm_settings {
    struct own_settings own;
    struct ucx_settings ucx;
    const char *why_no_ipc; /* why messages must not go by CUDA IPC, or NULL */
    struct tls_settings tls;
    char secret[UCX_VALUE_MAX]; /* it is in no entry, so that it cannot be read back */
    struct list entries;
};

static inline bool settings_are_secured(const ucomm_settings *settings)
{
    return settings->tls.secret != NULL || settings->tls.certificate_file != NULL;
}

/* Whether data may cross the network without TLS. */
static inline bool settings_permit_clear_data(const ucomm_settings *settings)
{
    return !settings_are_secured(settings) || settings->own.trusted_fabric;
}

/* Failure is recorded in call_failure(), here and in the rest of this folder. */
int settings_make_empty(ucomm_settings **settings);

/* The key is in its usual form. Returns NULL if it has not been recorded. */
struct entry *settings_entry(const ucomm_settings *settings, const char *key);

/* Replaces any earlier value. The note is static. */
int settings_record(ucomm_settings *settings, const char *key, const char *value, enum origin origin, const char *note);

/* Whether UCX read the variable when it was loaded, so that setting the key now would do nothing. */
static inline bool settings_is_read_already(const struct ucx_key *key, enum origin origin)
{
    return origin == FROM_ENVIRONMENT && (key->scope == UCX_OF_PROCESS || key->scope == UCX_OF_VARIABLE);
}

/* Records a tidied value, and queues it for UCX behind the values that were set before. */
int settings_set_for_ucx(ucomm_settings *settings, const struct ucx_key *key, const char *value, enum origin origin);

/* Logs each setting whose note starts with "no effect", and an empty list of network devices. */
void settings_warn_of_ineffective(const ucomm_settings *settings);

#endif
