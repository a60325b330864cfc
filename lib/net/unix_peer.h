/* Who is at the other end of a Unix socket, by the kernel's word. */
#ifndef UCOMM_NET_UNIX_PEER_H
#define UCOMM_NET_UNIX_PEER_H

#include "net/identity.h"
#include "net/unix_binding.h"
#include "ucomm/listener.h"

/* The peer's user, group and process when it connected. They are UCOMM_PEER_UNKNOWN on any other kind of socket. */
ucomm_peer unix_peer_of(int fd);

/* Whether the binding's mode lets in the peer of a socket that it has accepted. The kernel has checked that already for
 * a file, but an abstract name has no mode. */
bool unix_peer_is_permitted(int fd, const struct unix_binding *binding);

/* Whether the process that the kernel names is known not to be the one that `theirs` describes. */
bool unix_peer_is_relay(int fd, const struct identity *ours, const struct identity *theirs);

/* Each text has UNIX_TEXT_MAX bytes. The listener's end is named by its address, and the client's by its process and
 * user. The listener's text is left alone if it is a Unix address already: the kernel may have another container's
 * path. */
void unix_socket_describe(int fd, bool is_listener, char *local_text, char *peer_text);

#endif
