#include "net/unix_path.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SCHEME_LENGTH (sizeof UNIX_SCHEME - 1)

/* What a sockaddr_un holds. A longer path is reached through its folder's descriptor, which leaves less for the name.
 */
#define KERNEL_LENGTH_MAX 107
#define NAME_IN_LONG_PATH_MAX 64

#define GENERATED_START "ucomm-"
#define GENERATED_DIGITS 16
#define GENERATED_END ".sock"
#define GENERATED_LENGTH (sizeof GENERATED_START - 1 + GENERATED_DIGITS + sizeof GENERATED_END - 1)

static const char too_long[] = "the path is too long: with its folders it may have 107 bytes, or 200 if the socket's "
                               "own name has at most 64";

bool unix_path_is_meant(const char *text, size_t length)
{
    if (length < SCHEME_LENGTH || !text_starts_with_any_case(text, UNIX_SCHEME)) {
        return false;
    }
    return length == SCHEME_LENGTH || strspn(text + SCHEME_LENGTH, TEXT_DIGITS TEXT_SPACES) < length - SCHEME_LENGTH;
}

size_t unix_path_folder_length(const char *path)
{
    const char *last = unix_path_is_abstract(path) ? path : strrchr(path, '/');
    return last != NULL ? (size_t)(last - path) + 1 : 0;
}

const char *unix_path_check(const char *path)
{
    char shown[UNIX_PATH_SIZE];
    text_copy_printable(shown, sizeof shown, path, strlen(path));
    if (strcmp(shown, path) != 0) {
        return "it has a control character, or one that is invisible";
    }
    size_t folder = unix_path_folder_length(path);
    size_t name = path[folder] != '\0' ? strlen(path + folder) : GENERATED_LENGTH;
    if (unix_path_is_abstract(path)) {
        return name > KERNEL_LENGTH_MAX ? "the name is too long: it may have 107 bytes" : NULL;
    }
    size_t limit = name <= NAME_IN_LONG_PATH_MAX ? UNIX_PATH_LENGTH_MAX : KERNEL_LENGTH_MAX;
    return folder + name > limit ? too_long : NULL;
}

static const char *start_at_working_directory(char path[UNIX_PATH_SIZE])
{
    if (getcwd(path, UNIX_PATH_LENGTH_MAX) == NULL) {
        return errno == ERANGE ? too_long : "the path is relative, and the working directory is gone";
    }
    size_t length = strlen(path);
    if (length > 1) {
        memcpy(path + length, "/", sizeof "/");
    }
    return NULL;
}

const char *unix_path_parse(const char *text, size_t length, char path[UNIX_PATH_SIZE])
{
    text += SCHEME_LENGTH;
    length = text_unwrap(&text, length - SCHEME_LENGTH);
    path[0] = '\0';
    if (length == 0) {
        return "the path is missing; write unix:/path or unix:@name";
    }
    if (strchr("\"'", text[0]) != NULL || strchr("\"'", text[length - 1]) != NULL) {
        return "it has a quote that is not one of a pair around it";
    }
    size_t skipped = 0;
    if (length >= 2 && text_starts_with(text, "//")) { /* as in a URL, where a host would come next */
        if (length == 2 || text[2] != '/') {
            return "write unix:/path, unix:///path or unix:@name";
        }
    }
    if (text[0] == '/') {
        skipped = strspn(text, "/") - 1;
    } else if (text[0] != '@') {
        const char *problem = start_at_working_directory(path);
        if (problem != NULL) {
            return problem;
        }
        skipped = text_starts_with(text, "./") ? 1 + strspn(text + 1, "/") : 0;
    }
    size_t used = strlen(path);
    if (used + length - skipped > UNIX_PATH_LENGTH_MAX) {
        return too_long;
    }
    snprintf(path + used, UNIX_PATH_SIZE - used, "%.*s", (int)(length - skipped), text + skipped);
    return unix_path_check(path);
}

int unix_path_add_free_name(char path[UNIX_PATH_SIZE])
{
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) < 0) {
        return errno;
    }
    text_add_item(path, UNIX_PATH_SIZE, "", GENERATED_START "%016" PRIx64 GENERATED_END, number);
    return 0;
}

bool unix_name_is_generated(const char *name)
{
    size_t start = strlen(GENERATED_START);
    return text_starts_with(name, GENERATED_START) && strspn(name + start, TEXT_DIGITS "abcdef") == GENERATED_DIGITS &&
           strcmp(name + start + GENERATED_DIGITS, GENERATED_END) == 0;
}

/* Returns 0 or an errno value. */
static int bind_or_connect(int fd, const char *path, bool binds)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    size_t length = strlen(path);
    int folder = -1;
    if (unix_path_is_abstract(path)) {
        memcpy(address.sun_path + 1, path + 1, length - 1);
        size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    } else if (length <= KERNEL_LENGTH_MAX) {
        memcpy(address.sun_path, path, length);
    } else {
        char folder_path[UNIX_PATH_SIZE];
        size_t name = unix_path_folder_length(path);
        snprintf(folder_path, sizeof folder_path, "%.*s", (int)name, path);
        folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0) {
            return errno;
        }
        snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/%.*s", folder,
                 NAME_IN_LONG_PATH_MAX, path + name);
    }
    const struct sockaddr *any = (const struct sockaddr *)&address;
    int error = (binds ? bind(fd, any, size) : connect(fd, any, size)) == 0 ? 0 : errno;
    if (folder >= 0) {
        close(folder);
    }
    return error;
}

int unix_bind(int fd, const char *path)
{
    return bind_or_connect(fd, path, true);
}

int unix_connect(int fd, const char *path)
{
    return bind_or_connect(fd, path, false);
}
