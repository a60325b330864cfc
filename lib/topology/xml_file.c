#include "topology/xml_file.h"

#include "base/bytes.h"
#include "topology/xml_tidy.h"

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

/* Without its libxml2 plug-in, hwloc knows only Unix line ends. */
static void make_unix_line_ends(char *text)
{
    char *to = text;
    for (const char *from = text; *from != '\0'; from++) {
        if (from[0] != '\r' || from[1] != '\n') {
            *to++ = (char)(*from == '\r' ? '\n' : *from);
        }
    }
    *to = '\0';
}

static int tidy(char *raw, size_t length, const char *path, char **text, size_t *size, struct failure *failure)
{
    if (strlen(raw) != length) {
        return FAIL(failure, UCOMM_E_INVALID, "the topology file \"%s\" is not UTF-8 text, as lstopo writes it", path);
    }
    make_unix_line_ends(raw);
    FILE *out = open_memstream(text, size);
    if (out == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    int status = xml_tidy(raw, path, out, failure);
    /* From 2.10 hwloc drops the last byte, as a terminator. Before that it gives it to libxml2, which from 2.12 refuses
     * a terminator. A line end suits both. */
    fputc('\n', out);
    bool is_whole = !ferror(out);
    is_whole = fclose(out) == 0 && *text != NULL && is_whole;
    return status != UCOMM_OK || is_whole ? status : FAIL_NO_MEMORY(failure);
}

int xml_file_read(const char *path, char **text, size_t *size, struct failure *failure)
{
    *text = NULL;
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return FAIL_ERRNO(failure, errno, errno == ENOENT ? UCOMM_E_NOT_FOUND : UCOMM_E_INVALID,
                          "the topology file \"%s\" cannot be read", path);
    }
    char *raw = NULL;
    size_t length = 0;
    int status = read_all(file, path, &raw, &length, failure);
    fclose(file);
    if (status == UCOMM_OK) {
        status = tidy(raw, length, path, text, size, failure);
    }
    free(raw);
    return status;
}
