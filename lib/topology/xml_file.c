#include "topology/xml_file.h"

#include "base/bytes.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define FILE_SIZE_MAX (64 * MIB)

static int read_all(FILE *file, const char *path, char **text, size_t *length, struct failure *failure)
{
    for (size_t capacity = 64 * KIB; capacity <= FILE_SIZE_MAX; capacity *= 2) {
        char *grown = realloc(*text, capacity);
        if (grown == NULL) {
            return FAIL_NO_MEMORY(failure);
        }
        *text = grown;
        *length += fread(grown + *length, 1, capacity - *length, file);
        if (ferror(file)) {
            return FAIL_ERRNO(failure, errno, UCOMM_E_INVALID, "the topology file \"%s\" cannot be read", path);
        }
        if (*length < capacity) {
            grown[*length] = '\0';
            return *length > 0 ? UCOMM_OK : FAIL(failure, UCOMM_E_INVALID, "the topology file \"%s\" is empty", path);
        }
    }
    return FAIL(failure, UCOMM_E_INVALID, "the topology file \"%s\" has %zu MiB or more", path, FILE_SIZE_MAX / MIB);
}

/* Without its libxml2 plug-in, hwloc knows only these. Returns the new length. */
static size_t make_unix_line_ends(char *text)
{
    char *to = text;
    for (const char *from = text; *from != '\0'; from++) {
        if (from[0] != '\r' || from[1] != '\n') {
            *to++ = (char)(*from == '\r' ? '\n' : *from);
        }
    }
    *to = '\0';
    return (size_t)(to - text);
}

static bool mentions(const char *tag, size_t length, const char *word)
{
    return memmem(tag, length, word, strlen(word)) != NULL;
}

/* lstopo always writes the complete sets, and hwloc 2.9 follows a null pointer where a person has left one out. */
static int check_sets(const char *text, const char *path, struct failure *failure)
{
    static const char *const sets[][2] = {{"cpuset=", "complete_cpuset="}, {"nodeset=", "complete_nodeset="}};
    for (const char *tag = text; (tag = strstr(tag, "<object")) != NULL;) {
        size_t length = 1 + strcspn(tag + 1, "<");
        for (size_t i = 0; i < sizeof sets / sizeof *sets; i++) {
            if (mentions(tag, length, sets[i][0]) && !mentions(tag, length, sets[i][1])) {
                size_t line = 1;
                for (const char *before = text; before < tag; before++) {
                    line += *before == '\n';
                }
                return FAIL(failure, UCOMM_E_INVALID,
                            "the topology file \"%s\" lacks %s\"...\" in the object on line %zu", path, sets[i][1],
                            line);
            }
        }
        tag += length;
    }
    return UCOMM_OK;
}

int xml_file_read(const char *path, char **text, size_t *size, struct failure *failure)
{
    *text = NULL;
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return FAIL_ERRNO(failure, errno, errno == ENOENT ? UCOMM_E_NOT_FOUND : UCOMM_E_INVALID,
                          "the topology file \"%s\" cannot be read", path);
    }
    size_t length = 0;
    int status = read_all(file, path, text, &length, failure);
    fclose(file);
    if (status != UCOMM_OK) {
        return status;
    }
    if (strlen(*text) != length) {
        return FAIL(failure, UCOMM_E_INVALID, "the topology file \"%s\" is not UTF-8 text, as lstopo writes it", path);
    }
    length = make_unix_line_ends(*text);
    status = check_sets(*text, path, failure);
    /* From 2.10 hwloc drops the last byte, as a terminator. Before that it gives it to libxml2, which from 2.12 refuses
     * a terminator. A line end suits both. */
    (*text)[length] = '\n';
    *size = length + 1;
    return status;
}
