/* A listener's hold on the place of its Unix socket.
 *
 * A socket file outlives its process, and is then *stale*. Only a stale file is replaced. Testing a file and replacing
 * it are two steps, so whoever makes or replaces one holds a lock on its name: a file beside it, for that moment only.
 */
#ifndef UCOMM_NET_UNIX_BINDING_H
#define UCOMM_NET_UNIX_BINDING_H

#include "base/failure.h"
#include "net/unix_path.h"

#include <stdint.h>
#include <sys/types.h>

/* All zeros is unbound. */
struct unix_binding {
    char path[UNIX_PATH_SIZE];
    mode_t mode;
    uid_t user;
    gid_t group;
    bool has_free_name;

    /* Of the socket file. `maker` is 0 if there is none. */
    pid_t maker;
    dev_t device;
    ino_t inode;
};

/* Checks the `mode` of the user's options. A failure is recorded as the call's. */
int unix_mode_check(uint64_t mode);

/* Binds the socket. Nobody can connect until it listens, and by then it has the mode, which is 0600 if 0 is given. */
int unix_binding_make(struct unix_binding *binding, int fd, const char *path, mode_t mode, struct failure *failure);

/* Whether it is a socket file that no socket is bound to. A listener does not notice the test. */
bool unix_file_is_stale(const char *path);

/* Whether its file has been removed or replaced by someone else. */
bool unix_binding_is_displaced(const struct unix_binding *binding);

/* Removes the file if it is still ours. Call it before closing the socket, which keeps others from replacing the file.
 * One with a free name also removes the stale files of that kind in its folder, since no listener would replace them.
 * Harmless to repeat. */
void unix_binding_release(struct unix_binding *binding);

#endif
