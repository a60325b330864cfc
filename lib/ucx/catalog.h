/* The configuration keys of the loaded UCX. UCX silently accepts an unknown key, or a bad value for a transport, and
 * has no call that lists its keys, so the catalog is parsed from what it prints. */
#ifndef UCOMM_UCX_CATALOG_H
#define UCOMM_UCX_CATALOG_H

#include "base/failure.h"

#include <stdbool.h>

#define UCX_NAME_MAX 64
#define UCX_NAMES_MAX 256
#define UCX_VALUE_MAX 1024

enum ucx_scope {
    UCX_OF_CONTEXT,
    UCX_OF_TRANSPORT,
    UCX_OF_PROCESS,
    UCX_OF_VARIABLE /* only its environment variable can set it */
};

/* A key as it is printed under one table. The names lack "UCX_". */
struct ucx_row {
    const char *name;
    const char *parents; /* "MM_ALLOC,SM_ALLOC,ALLOC,": the wider keys that set it too */
    const char *alias_of;
    const char *syntax;
    const char *default_value;
    const struct ucs_config_global_list_entry *table;
    enum ucx_scope scope;
};

struct ucx_catalog {
    char *text;
    struct ucx_row *rows;
    size_t count;
};

/* A key that the catalog has. */
struct ucx_key {
    char name[UCX_NAME_MAX];
    char bare_name[UCX_NAME_MAX]; /* as a transport's table knows it, without the transport's own prefix */
    char family[UCX_NAMES_MAX];   /* its name and its parents', each with a comma after it */
    char tables[UCX_NAMES_MAX];   /* likewise, the prefixes of the tables that it reaches */
    enum ucx_scope scope;
    unsigned depth; /* how many wider keys it must override */
};

/* There is one for the process, made on first need. Safe from any thread, with the program's state suspended. */
int ucx_catalog_get(const struct ucx_catalog **catalog, struct failure *failure);

/* Fills `key` and returns a row that gives its syntax, or returns NULL for an unknown name. */
const struct ucx_row *ucx_catalog_find(const struct ucx_catalog *catalog, const char *name, struct ucx_key *key);

/* Lists, with ", " between, the keys that are `name` with a transport's prefix. Returns how many there are. */
size_t ucx_catalog_complete(const struct ucx_catalog *catalog, const char *name, char names[UCX_NAMES_MAX]);

/* Whether UCX's own parser takes the value. */
int ucx_row_check(const struct ucx_row *row, const char *value, bool *is_taken, struct failure *failure);

#endif
