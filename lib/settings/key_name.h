/* A key as it was typed, and what it may have been meant to be. */
#ifndef UCOMM_SETTINGS_KEY_NAME_H
#define UCOMM_SETTINGS_KEY_NAME_H

#include "settings/own.h"

struct key_name {
    char as_ours[UCX_NAME_MAX]; /* "net-devices" */
    char as_ucx[UCX_NAME_MAX];  /* "NET_DEVICES" */
    bool has_our_prefix;
    bool has_ucx_prefix;
    bool looks_like_ucx; /* it has that prefix, or was typed just as UCX writes it */
};

/* Returns false if it is too long to be a key. */
bool key_name_read(const char *typed, size_t length, struct key_name *name);

/* These return NULL if there is no such key. A guess is within an edit distance of two. */
const struct own_key *key_name_find_ours(const struct key_name *name);
const char *key_name_guess_ours(const struct key_name *name);
const char *key_name_guess_ucx(const struct key_name *name, const struct ucx_catalog *catalog);

#endif
