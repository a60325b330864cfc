#include "ucx/catalog.h"

#include "base/list.h"
#include "ucx/patches.h"
#include "ucx/report.h"
#include "ucx/support.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/config/parser.h>
#include <uct/api/uct.h>

/* A table's layout differs between versions, so tables are never inspected, only handed back to UCX. */
typedef ucs_config_global_list_entry_t table_entry;

/* Newer versions have added the last parameter, and older ones do not look at it. */
typedef void table_printer(FILE *stream, const char *title, const void *values, ucs_config_field_t *fields,
                           const char *table_prefix, const char *prefix, ucs_config_print_flags_t flags,
                           const char *filter);

#define TABLE_MARK "@table"

static const table_entry *table_after(const table_entry *table)
{
    ucs_list_link_t *next = table != NULL ? table->list.next : ucs_config_global_list.next;
    return next != &ucs_config_global_list ? CONTAINER_OF(next, table_entry, list) : NULL;
}

static const char *prefix_of(const table_entry *table)
{
    return table->prefix != NULL ? table->prefix : "";
}

static void *make_defaults(const table_entry *table)
{
    void *values = calloc(1, table->size);
    if (values != NULL && ucs_config_parser_set_default_values(values, table->table) != UCS_OK) {
        free(values);
        return NULL;
    }
    return values;
}

static void free_values(const table_entry *table, void *values)
{
    ucs_config_parser_release_opts(values, table->table);
    free(values);
}

static void print_tables(void *is_whole, FILE *stream)
{
    table_printer *print = (table_printer *)(void (*)(void))ucs_config_parser_print_opts;
    for (const table_entry *table = table_after(NULL); table != NULL; table = table_after(table)) {
        fputs("\n" TABLE_MARK "\n", stream);
        if (table->table == NULL) {
            continue;
        }
        void *values = make_defaults(table);
        if (values == NULL) {
            *(bool *)is_whole = false;
            return;
        }
        print(stream, "", values, table->table, table->prefix, "",
              UCS_CONFIG_PRINT_CONFIG | UCS_CONFIG_PRINT_DOC | UCS_CONFIG_PRINT_HIDDEN, NULL);
        free_values(table, values);
    }
}

static enum ucx_scope scope_of(const table_entry *table)
{
    if (strcmp(table->name, "UCP context") == 0) {
        return UCX_OF_CONTEXT;
    }
    if (strcmp(table->name, "UCS global") == 0) {
        return UCX_OF_PROCESS;
    }
    return text_starts_with(table->name, "UCS ") || strcmp(table->name, "UCM") == 0 ? UCX_OF_VARIABLE
                                                                                    : UCX_OF_TRANSPORT;
}

static char *after_label(char *line, const char *label)
{
    return text_starts_with(line, label) ? line + strlen(label) + strspn(line + strlen(label), " ") : NULL;
}

/* "# inherits:  A, B" becomes "A,B,", which is never the longer. */
static const char *read_parents(char *line, const char *names)
{
    char *end = line;
    for (; *names != '\0'; names++) {
        if (*names != ' ') {
            *end++ = *names;
        }
    }
    end[0] = ',';
    end[1] = '\0';
    return line;
}

/* A key's line, "NAME=default", follows the comments about it. A deprecated key has no value, and is left out. */
static void read_rows(struct ucx_catalog *catalog)
{
    const table_entry *table = NULL;
    struct ucx_row row = {.parents = "", .syntax = ""};
    char *rest = catalog->text;
    for (char *line = strsep(&rest, "\n"); line != NULL; line = strsep(&rest, "\n")) {
        char *syntax = after_label(line, "# syntax:");
        char *parents = after_label(line, "# inherits:");
        char *alias_of = after_label(line, "# alias of:");
        char *equals = strchr(line, '=');
        if (syntax != NULL) {
            row.syntax = syntax;
        } else if (parents != NULL) {
            row.parents = read_parents(line, parents);
        } else if (alias_of != NULL) {
            row.alias_of = alias_of;
        } else if (strcmp(line, TABLE_MARK) == 0) {
            table = table_after(table);
        } else if (line[0] != '#' && line[0] != '\0') {
            if (equals != NULL && table != NULL) {
                *equals = '\0';
                row.name = line;
                row.default_value = equals + 1;
                row.table = table;
                row.scope = scope_of(table);
                catalog->rows[catalog->count++] = row;
            }
            row = (struct ucx_row){.parents = "", .syntax = ""};
        }
    }
}

static size_t count_character(const char *text, char character)
{
    size_t count = 0;
    for (text = strchr(text, character); text != NULL; text = strchr(text + 1, character)) {
        count++;
    }
    return count;
}

/* A module's tables are there once it has been loaded, and UCX tries that only once. */
static int load_modules(struct failure *failure)
{
    TRY(ucx_check_room(failure));
    uct_component_h *components;
    unsigned count;
    ucx_clear_errors();
    ucs_status_t result = uct_query_components(&components, &count);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "load its modules");
    }
    uct_release_component_list(components);
    return UCOMM_OK;
}

static int make_catalog(struct ucx_catalog *catalog, struct failure *failure)
{
    *catalog = (struct ucx_catalog){0};
    int status = ucx_begin_loading(failure);
    if (status == UCOMM_OK) {
        status = load_modules(failure);
    }
    ucx_end_loading();
    if (status != UCOMM_OK) {
        return status;
    }
    bool is_whole = true;
    catalog->text = ucx_report_capture(print_tables, &is_whole);
    if (catalog->text != NULL && is_whole) {
        catalog->rows = malloc((count_character(catalog->text, '=') + 1) * sizeof *catalog->rows);
    }
    if (catalog->rows == NULL) {
        free(catalog->text);
        return FAIL_NO_MEMORY(failure);
    }
    read_rows(catalog);
    return UCOMM_OK;
}

/* The catalog is cached: printing it takes UCX longer than starting does, and it never changes. */
int ucx_catalog_get(const struct ucx_catalog **catalog, struct failure *failure)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct ucx_catalog only;
    pthread_mutex_lock(&lock);
    int status = only.rows != NULL ? UCOMM_OK : make_catalog(&only, failure);
    pthread_mutex_unlock(&lock);
    *catalog = &only;
    return status;
}

static const struct ucx_row *row_named(const struct ucx_catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog->count; i++) {
        if (strcmp(catalog->rows[i].name, name) == 0) {
            return &catalog->rows[i];
        }
    }
    return NULL;
}

static void write_bare_name(const struct ucx_row *row, char bare_name[UCX_NAME_MAX])
{
    const char *name = row->parents[0] != '\0' ? row->parents : row->name + strlen(prefix_of(row->table));
    snprintf(bare_name, UCX_NAME_MAX, "%.*s", (int)strcspn(name, ","), name);
}

static void add_table(struct ucx_key *key, const struct ucx_row *row)
{
    text_add_item(key->tables, sizeof key->tables, "", "%s,", prefix_of(row->table));
}

/* An older UCX gives a bare name to the first layer that knows it, and so it may never reach the transport. */
static bool is_intercepted(const struct ucx_catalog *catalog, const struct ucx_key *key)
{
    const struct ucx_row *other = row_named(catalog, key->bare_name);
    return ucx_wants_bare_names() && other != NULL &&
           (other->scope == UCX_OF_CONTEXT || other->scope == UCX_OF_PROCESS);
}

/* Adds the tables whose keys inherit from this one. Returns the first such row if the key has none of its own. */
static const struct ucx_row *add_inheriting_tables(const struct ucx_catalog *catalog, const struct ucx_row *own,
                                                   struct ucx_key *key)
{
    const struct ucx_row *first = own;
    for (const struct ucx_row *row = catalog->rows; row < catalog->rows + catalog->count; row++) {
        if (ucx_report_find(row->parents, key->family) != NULL) {
            add_table(key, row);
            first = first != NULL ? first : row;
        }
    }
    return first;
}

const struct ucx_row *ucx_catalog_find(const struct ucx_catalog *catalog, const char *name, struct ucx_key *key)
{
    const struct ucx_row *own = row_named(catalog, name);
    const struct ucx_row *original = own != NULL && own->alias_of != NULL ? row_named(catalog, own->alias_of) : NULL;
    own = original != NULL ? original : own;
    *key = (struct ucx_key){0};
    snprintf(key->name, sizeof key->name, "%s", own != NULL ? own->name : name);
    snprintf(key->family, sizeof key->family, "%s,", key->name);
    memcpy(key->bare_name, key->name, sizeof key->name);
    if (own != NULL) {
        write_bare_name(own, key->bare_name);
        add_table(key, own);
    }
    const struct ucx_row *found =
        own == NULL || own->scope == UCX_OF_TRANSPORT ? add_inheriting_tables(catalog, own, key) : own;
    if (found == NULL || strchr(name, ',') != NULL) { /* a comma could make it pass for a run of parents */
        return NULL;
    }
    const char *parents =
        own != NULL ? own->parents : ucx_report_find(found->parents, key->family) + strlen(key->family);
    text_add_item(key->family, sizeof key->family, "", "%s", parents);
    key->depth = (unsigned)count_character(parents, ',');
    key->scope = found->scope == UCX_OF_TRANSPORT && is_intercepted(catalog, key) ? UCX_OF_VARIABLE : found->scope;
    return found;
}

size_t ucx_catalog_complete(const struct ucx_catalog *catalog, const char *name, char names[UCX_NAMES_MAX])
{
    size_t count = 0;
    names[0] = '\0';
    for (const struct ucx_row *row = catalog->rows; row < catalog->rows + catalog->count; row++) {
        if (row->scope == UCX_OF_TRANSPORT && strcmp(row->name + strlen(prefix_of(row->table)), name) == 0) {
            text_add_item(names, UCX_NAMES_MAX, ", ", "%s", row->name);
            count++;
        }
    }
    return count;
}

/* Of the calls that set a value, this one alone has the same parameters in every version. It takes "A=1;B=2". */
static bool is_taken_as(const char *name, const char *value, const table_entry *table, void *values)
{
    char assignment[UCX_NAME_MAX + UCX_VALUE_MAX];
    snprintf(assignment, sizeof assignment, "%s=%s", name, value);
    ucx_mute_log(true);
    bool is_taken = ucs_config_sscanf_table(assignment, values, table->table) == 1;
    ucx_mute_log(false);
    return is_taken;
}

int ucx_row_check(const struct ucx_row *row, const char *value, bool *is_taken, struct failure *failure)
{
    if (value[0] == '\0' || strpbrk(value, ";=") != NULL) {
        *is_taken = strstr(row->syntax, "string") != NULL || (value[0] == '\0' && strstr(row->syntax, "list") != NULL);
        return UCOMM_OK;
    }
    void *values = make_defaults(row->table);
    if (values == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    /* A key keeps its prefix if an inner table has the same one. */
    char bare_name[UCX_NAME_MAX];
    write_bare_name(row, bare_name);
    *is_taken = is_taken_as(bare_name, value, row->table, values) || is_taken_as(row->name, value, row->table, values);
    free_values(row->table, values);
    return UCOMM_OK;
}
