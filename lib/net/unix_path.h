/* The place of a Unix socket, as the text that follows "unix:": an absolute path, or "@" and an abstract name. One that
 * ends after its folder's slash, or after the "@", asks for a free name there, as port 0 asks for a free port. */
#ifndef UCOMM_NET_UNIX_PATH_H
#define UCOMM_NET_UNIX_PATH_H

#include <stdbool.h>
#include <stddef.h>

#define UNIX_SCHEME "unix:"
#define UNIX_PATH_LENGTH_MAX 200
#define UNIX_PATH_SIZE (UNIX_PATH_LENGTH_MAX + 1)
#define UNIX_TEXT_MAX (sizeof UNIX_SCHEME + UNIX_PATH_LENGTH_MAX)

/* Whether the text, which has no spaces around it, is meant as a Unix address. "unix:5000" is a host and a port. */
bool unix_path_is_meant(const char *text, size_t length);

/* These return what is wrong, or NULL. The first takes text that is meant as a Unix address, and resolves a relative
 * path at once, so that a later chdir changes nothing. */
const char *unix_path_parse(const char *text, size_t length, char path[UNIX_PATH_SIZE]);
const char *unix_path_check(const char *path);

static inline bool unix_path_is_abstract(const char *path)
{
    return path[0] == '@';
}

/* The length of its folder with the last slash, or of the "@". Its name comes next. */
size_t unix_path_folder_length(const char *path);

static inline bool unix_path_wants_free_name(const char *path)
{
    return path[unix_path_folder_length(path)] == '\0';
}

/* Appends a random name. Returns 0 or an errno value. */
int unix_path_add_free_name(char path[UNIX_PATH_SIZE]);
bool unix_name_is_generated(const char *name);

/* These return 0 or an errno value. */
int unix_bind(int fd, const char *path);
int unix_connect(int fd, const char *path);

#endif
