#include "settings/settings.h"

#include "base/log.h"
#include "settings/key_name.h"

#include <stdlib.h>

/* A script that finds no adapter leaves UCX_NET_DEVICES empty, and UCX obeys that silently. */
#define NO_NETWORK "an empty list, which leaves UCX no network device"

int settings_make_empty(ucomm_settings **settings)
{
    *settings = calloc(1, sizeof **settings);
    if (*settings == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    list_init(&(*settings)->entries);
    list_init(&(*settings)->ucx.assignments);
    return UCOMM_OK;
}

int ucomm_settings_destroy(ucomm_settings *settings)
{
    if (settings == NULL) {
        return UCOMM_OK;
    }
    LIST_FOR_EACH (node, &settings->entries) {
        struct entry *entry = CONTAINER_OF(node, struct entry, node);
        free(entry->value);
        free(entry);
    }
    LIST_FOR_EACH (node, &settings->ucx.assignments) {
        free(CONTAINER_OF(node, struct ucx_assignment, node));
    }
    explicit_bzero(settings->secret, sizeof settings->secret);
    free(settings);
    return UCOMM_OK;
}

struct entry *settings_entry(const ucomm_settings *settings, const char *key)
{
    LIST_FOR_EACH (node, &settings->entries) {
        struct entry *entry = CONTAINER_OF(node, struct entry, node);
        if (strcmp(entry->key, key) == 0) {
            return entry;
        }
    }
    return NULL;
}

static struct entry *add_entry(ucomm_settings *settings, const char *key)
{
    size_t size = strlen(key) + 1;
    struct entry *entry = calloc(1, sizeof *entry + size);
    if (entry != NULL) {
        memcpy(entry->key, key, size);
        list_append(&settings->entries, &entry->node);
    }
    return entry;
}

int settings_record(ucomm_settings *settings, const char *key, const char *value, enum origin origin, const char *note)
{
    static const char *const origins[] = {
        [FROM_DEFAULT] = "default",   [FROM_FILE] = "file",       [FROM_LIBRARY] = "library",
        [FROM_SWITCHES] = "switches", [FROM_OPTIONS] = "options", [FROM_ENVIRONMENT] = "environment"};

    struct entry *entry = settings_entry(settings, key);
    entry = entry != NULL ? entry : add_entry(settings, key);
    char *copy = entry != NULL ? strdup(value) : NULL;
    if (copy == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    free(entry->value);
    entry->value = copy;
    entry->origin = origin;
    entry->public = (ucomm_effective_setting){entry->key, copy, origins[origin], note};
    return UCOMM_OK;
}

static struct ucx_assignment *find_assignment(const ucomm_settings *settings, const char *name)
{
    LIST_FOR_EACH (node, &settings->ucx.assignments) {
        struct ucx_assignment *assignment = CONTAINER_OF(node, struct ucx_assignment, node);
        if (strcmp(assignment->key.name, name) == 0) {
            return assignment;
        }
    }
    return NULL;
}

/* A key goes ahead of the narrower keys from the same origin, which must override it. */
static struct list *place_for(ucomm_settings *settings, const struct ucx_assignment *assignment)
{
    LIST_FOR_EACH (node, &settings->ucx.assignments) {
        const struct ucx_assignment *other = CONTAINER_OF(node, struct ucx_assignment, node);
        if (other->origin == assignment->origin && other->key.depth > assignment->key.depth) {
            return node;
        }
    }
    return &settings->ucx.assignments;
}

static int assign(ucomm_settings *settings, const struct ucx_key *key, const char *value, enum origin origin)
{
    size_t size = strlen(value) + 1;
    struct ucx_assignment *assignment = malloc(sizeof *assignment + size);
    if (assignment == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    assignment->key = *key;
    assignment->origin = (int)origin;
    memcpy(assignment->value, value, size);
    list_append(place_for(settings, assignment), &assignment->node);
    return UCOMM_OK;
}

static const char *note_on(const struct ucx_key *key, const char *value)
{
    if (strcmp(key->name, "NET_DEVICES") == 0 && value[0] == '\0') {
        return NO_NETWORK;
    }
    if (key->scope == UCX_OF_PROCESS) {
        return "it holds for the whole process";
    }
    if (text_starts_with(key->name, "RNDV_")) {
        return "no effect: the library picks the protocol";
    }
    return key->scope != UCX_OF_TRANSPORT || ucx_recipe_any_uses(key) ? "" : "no effect: no link uses that transport";
}

int settings_set_for_ucx(ucomm_settings *settings, const struct ucx_key *key, const char *value, enum origin origin)
{
    const char *fixed = ucx_recipe_fixed_value(key);
    if (fixed != NULL) {
        return settings_record(settings, key->name, fixed, FROM_LIBRARY,
                               strcmp(fixed, value) != 0 ? "no effect: safety needs the library's own value" : "");
    }
    struct ucx_assignment *earlier = find_assignment(settings, key->name);
    int status = settings_is_read_already(key, origin) ? UCOMM_OK : assign(settings, key, value, origin);
    if (earlier != NULL) {
        list_remove(&earlier->node);
        free(earlier);
    }
    return status == UCOMM_OK ? settings_record(settings, key->name, value, origin, note_on(key, value)) : status;
}

void settings_warn_of_ineffective(const ucomm_settings *settings)
{
    LIST_FOR_EACH (node, &settings->entries) {
        const struct entry *entry = CONTAINER_OF(node, struct entry, node);
        if (text_starts_with(entry->public.note, "no effect") || strcmp(entry->public.note, NO_NETWORK) == 0) {
            log_line(UCOMM_LOG_WARNING, "the setting %s has %s", entry->key, entry->public.note);
        }
    }
}

const ucomm_effective_setting *ucomm_settings_at(const ucomm_settings *settings, size_t index)
{
    if (settings == NULL) {
        return NULL;
    }
    LIST_FOR_EACH (node, &settings->entries) {
        if (index-- == 0) {
            return &CONTAINER_OF(node, struct entry, node)->public;
        }
    }
    return NULL;
}

const ucomm_effective_setting *ucomm_settings_find(const ucomm_settings *settings, const char *key)
{
    struct key_name name;
    if (settings == NULL || key == NULL || !key_name_read(key, strlen(key), &name)) {
        return NULL;
    }
    const struct entry *ours = settings_entry(settings, name.as_ours);
    const struct entry *ucx = name.has_our_prefix ? NULL : settings_entry(settings, name.as_ucx);
    const struct entry *entry = ucx != NULL && (ours == NULL || name.looks_like_ucx) ? ucx : ours;
    return entry != NULL ? &entry->public : NULL;
}
