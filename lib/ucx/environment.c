#include "ucx/environment.h"

#include "base/loaded_library.h"
#include "base/program_state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* libucs exports it, but installs no header with it. It walks the environment, and warns of unknown variables. */
void ucs_config_parser_print_env_vars_once(const char *prefix);

static _Thread_local struct ucx_environment *in_use;

bool ucx_environment_copy(struct ucx_environment *copy)
{
    *copy = (struct ucx_environment){0};
    for (char **variable = environ; variable != NULL && *variable != NULL; variable++) {
        if (!byte_queue_push(&copy->variables, *variable, strlen(*variable) + 1)) {
            return false;
        }
    }
    return true;
}

void ucx_environment_free(struct ucx_environment *copy)
{
    byte_queue_clear(&copy->variables);
    if (copy->owes_report) {
        struct program_state program;
        program_state_suspend(&program);
        ucs_config_parser_print_env_vars_once("UCX_");
        program_state_resume(&program);
    }
}

void ucx_environment_use(struct ucx_environment *copy)
{
    in_use = copy;
}

static char *get_variable(const char *name)
{
    if (in_use == NULL) {
        return getenv(name);
    }
    size_t length = strlen(name);
    for (size_t at = 0; at < in_use->variables.size;) {
        char *variable = (char *)in_use->variables.memory + at;
        if (strncmp(variable, name, length) == 0 && variable[length] == '=') {
            return variable + length + 1;
        }
        at += strlen(variable) + 1;
    }
    return NULL;
}

static void report_variables(const char *prefix)
{
    if (in_use == NULL) {
        ucs_config_parser_print_env_vars_once(prefix);
    } else {
        in_use->owes_report = true;
    }
}

void ucx_redirect_environment(const struct dl_phdr_info *library)
{
    library_redirect(library, "getenv", 0, (uintptr_t)get_variable);
    library_redirect(library, "ucs_config_parser_print_env_vars_once", 0, (uintptr_t)report_variables);
}
