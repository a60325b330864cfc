/* ucomm_settings_create: lays the defaults, the environment, the options and the switches over one another. */
#include "base/bytes.h"
#include "base/options.h"
#include "base/process.h"
#include "base/program_state.h"
#include "settings/given.h"
#include "settings/security.h"
#include "settings/switches.h"
#include "ucx/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int take_our_defaults(ucomm_settings *settings, const struct ucx_catalog *catalog)
{
    int status = UCOMM_OK;
    for (const struct own_key *key = own_keys; key->name != NULL && status == UCOMM_OK; key++) {
        status = given_take(settings, catalog,
                            &(struct given){key->name, strlen(key->name), key->default_value, FROM_DEFAULT});
    }
    return status;
}

/* A value that differs from UCX's default is from a file. If it is from a variable, take_environment corrects that. */
static int record_ucx_default(ucomm_settings *settings, const struct ucx_catalog *catalog, const char *name,
                              const char *value)
{
    struct ucx_key key;
    const struct ucx_row *row = ucx_catalog_find(catalog, name, &key);
    if (row == NULL) {
        return UCOMM_OK;
    }
    const char *fixed = ucx_recipe_fixed_value(&key);
    if (fixed != NULL) {
        return settings_record(settings, name, fixed, FROM_LIBRARY, "");
    }
    return settings_record(settings, name, value, strcmp(value, row->default_value) == 0 ? FROM_DEFAULT : FROM_FILE,
                           ucx_recipe_tunes(&key) ? "some links have another value, unless it is given" : "");
}

static int take_ucx_defaults(ucomm_settings *settings, const struct ucx_catalog *catalog)
{
    ucp_config_t *config;
    TRY(ucx_read_config(&config, call_failure()));
    char *text = ucx_report_config(config);
    ucp_config_release(config);
    if (text == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    char *rest = text;
    int status = UCOMM_OK;
    for (char *line = strsep(&rest, "\n"); line != NULL && status == UCOMM_OK; line = strsep(&rest, "\n")) {
        const char *name = strsep(&line, "=");
        if (line != NULL && text_starts_with(name, "UCX_")) {
            status = record_ucx_default(settings, catalog, name + strlen("UCX_"), line);
        }
    }
    free(text);
    return status;
}

static int take_environment(ucomm_settings *settings, const struct ucx_catalog *catalog)
{
    int status = UCOMM_OK;
    for (char **variable = environ; variable != NULL && *variable != NULL && status == UCOMM_OK; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals != NULL && (text_starts_with(*variable, "UCOMM_") || text_starts_with(*variable, "UCX_"))) {
            status = given_take(settings, catalog,
                                &(struct given){*variable, (size_t)(equals - *variable), equals + 1, FROM_ENVIRONMENT});
        }
    }
    return status;
}

static int take_options(ucomm_settings *settings, const struct ucx_catalog *catalog,
                        const ucomm_context_options *options)
{
    int status = UCOMM_OK;
    for (size_t i = 0; i < options->setting_count && status == UCOMM_OK; i++) {
        const ucomm_setting *setting = &options->settings[i];
        if (setting->key == NULL || setting->value == NULL) {
            return FAIL_CALL(UCOMM_E_INVALID, "the %s of settings[%zu] is NULL", setting->key == NULL ? "key" : "value",
                             i);
        }
        status = given_take(settings, catalog,
                            &(struct given){setting->key, strlen(setting->key), setting->value, FROM_OPTIONS});
    }
    return status;
}

static int take_fields(ucomm_settings *settings, const struct ucx_catalog *catalog,
                       const ucomm_context_options *options)
{
    static const char key[] = "max-ucx-links";
    char value[16];
    snprintf(value, sizeof value, "%" PRIu32, options->max_ucx_links);
    return options->max_ucx_links != 0
               ? given_take(settings, catalog, &(struct given){key, strlen(key), value, FROM_OPTIONS})
               : UCOMM_OK;
}

static int take_all(ucomm_settings *settings, const struct ucx_catalog *catalog, const ucomm_context_options *options)
{
    bool environment_wins = (options->flags & UCOMM_CONTEXT_ENVIRONMENT_WINS) != 0;
    TRY(take_our_defaults(settings, catalog));
    TRY(take_ucx_defaults(settings, catalog));
    TRY(environment_wins ? take_options(settings, catalog, options) : take_environment(settings, catalog));
    TRY(environment_wins ? take_environment(settings, catalog) : take_options(settings, catalog, options));
    TRY(take_fields(settings, catalog, options));
    settings->ucx.forbids_mapping = settings->own.strict_buffers;
    enum origin stronger = environment_wins ? FROM_ENVIRONMENT : FROM_OPTIONS;
    TRY(security_apply(settings, stronger));
    return switches_apply(settings, catalog, stronger);
}

static int read_options(const ucomm_context_options *given, ucomm_context_options *options)
{
    TRY(OPTIONS_READ(ucomm_context_options, options, given));
    if (options->settings == NULL && options->setting_count > 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "settings is NULL, but setting_count is %zu", options->setting_count);
    }
    return options_check_flags(options->flags, UCOMM_CONTEXT_ENVIRONMENT_WINS, options->reserved);
}

static int make_settings(const ucomm_context_options *options, ucomm_settings **settings)
{
    const struct ucx_catalog *catalog;
    int status = ucx_catalog_get(&catalog, call_failure());
    if (status == UCOMM_OK) {
        status = settings_make_empty(settings);
    }
    if (status == UCOMM_OK) {
        status = take_all(*settings, catalog, options);
    }
    if (status != UCOMM_OK) {
        ucomm_settings_destroy(*settings);
        *settings = NULL;
    }
    return status;
}

int ucomm_settings_create(const ucomm_context_options *options, ucomm_settings **settings)
{
    TRY(process_check_handle(settings, "the place for the settings"));
    *settings = NULL;
    ucomm_context_options known;
    TRY(read_options(options, &known));
    struct program_state program;
    program_state_suspend(&program);
    int status = make_settings(&known, settings);
    program_state_resume(&program);
    return status;
}
