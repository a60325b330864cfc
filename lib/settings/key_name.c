#include "settings/key_name.h"

#include "base/bytes.h"

static bool drop_prefix(char *name, const char *prefix)
{
    bool has_it = text_starts_with(name, prefix);
    if (has_it) {
        memmove(name, name + strlen(prefix), strlen(name) - strlen(prefix) + 1);
    }
    return has_it;
}

bool key_name_read(const char *typed, size_t length, struct key_name *name)
{
    if (!text_copy_unwrapped(name->as_ucx, sizeof name->as_ucx, typed, length)) {
        return false;
    }
    bool is_upper_case = strpbrk(name->as_ucx, "abcdefghijklmnopqrstuvwxyz-") == NULL;
    text_upper(name->as_ucx);
    text_replace(name->as_ucx, '-', '_');
    name->has_our_prefix = drop_prefix(name->as_ucx, "UCOMM_");
    name->has_ucx_prefix = !name->has_our_prefix && drop_prefix(name->as_ucx, "UCX_");
    name->looks_like_ucx = name->has_ucx_prefix || (is_upper_case && !name->has_our_prefix);
    memcpy(name->as_ours, name->as_ucx, strlen(name->as_ucx) + 1);
    text_lower(name->as_ours);
    text_replace(name->as_ours, '_', '-');
    return true;
}

const struct own_key *key_name_find_ours(const struct key_name *name)
{
    for (const struct own_key *key = own_keys; key->name != NULL; key++) {
        if (strcmp(key->name, name->as_ours) == 0) {
            return key;
        }
    }
    return NULL;
}

/* How many letters must be added, dropped or changed. `typed` is shorter than UCX_NAME_MAX. */
static size_t edit_distance(const char *typed, const char *key)
{
    size_t length = strlen(typed);
    size_t costs[UCX_NAME_MAX];
    for (size_t i = 0; i <= length; i++) {
        costs[i] = i;
    }
    for (; *key != '\0'; key++) {
        size_t diagonal = costs[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (typed[i - 1] != *key);
            diagonal = costs[i];
            costs[i] = smaller(changed, smaller(costs[i], costs[i - 1]) + 1);
        }
    }
    return costs[length];
}

struct guess {
    const char *key;
    size_t distance;
};

/* The name of an options field, such as link_timeout_ms, counts as one edit. */
static void consider(struct guess *best, const char *typed, const char *key)
{
    bool has_unit = text_starts_with(typed, key) && text_is_among(typed + strlen(key), "-ms,-us");
    size_t distance = has_unit ? 1 : edit_distance(typed, key);
    if (distance <= smaller(strlen(key) / 3, 2) && (best->key == NULL || distance < best->distance)) {
        *best = (struct guess){key, distance};
    }
}

const char *key_name_guess_ours(const struct key_name *name)
{
    struct guess best = {0};
    for (const struct own_key *key = own_keys; key->name != NULL; key++) {
        consider(&best, name->as_ours, key->name);
    }
    return best.key;
}

const char *key_name_guess_ucx(const struct key_name *name, const struct ucx_catalog *catalog)
{
    struct guess best = {0};
    for (size_t i = 0; i < catalog->count; i++) {
        consider(&best, name->as_ucx, catalog->rows[i].name);
    }
    return best.key;
}
