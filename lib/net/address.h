/* Addresses as users write them, and as sockets take them. */
#ifndef UCOMM_NET_ADDRESS_H
#define UCOMM_NET_ADDRESS_H

#include "base/failure.h"
#include "net/unix_path.h"
#include "ucomm/library.h"

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define HOST_NAME_LENGTH_MAX 253
#define ADDRESS_TEXT_MAX (HOST_NAME_LENGTH_MAX + sizeof "[]:65535")
#define ADDRESS_LIST_MAX 48 /* more than a worker address can hold */

/* Of a Unix socket it has only the family. */
union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_list {
    size_t count;
    union socket_address items[ADDRESS_LIST_MAX];
};

struct address {
    char text[ADDRESS_TEXT_MAX]; /* as given, without the spaces or quotes around it */
    union {
        char host[HOST_NAME_LENGTH_MAX + 1]; /* may be empty */
        char path[UNIX_PATH_SIZE];           /* if it `is_unix` */
    };
    bool is_unix;
    uint16_t port;
    struct address_list known; /* its socket addresses, if they need no resolver */
    uint64_t listener_id;      /* 0 unless it is a worker address, whose text is then that of one of its hosts */
};

int address_parse(const char *text, struct address *address, struct failure *failure);

/* Makes it the address of that Unix socket. The listener id is kept. */
void address_set_unix(struct address *address, const char *path);

/* Whether its host is a name that means loopback everywhere, and not just in this host's /etc/hosts. */
bool address_names_loopback(const struct address *address);

/* Port 0 stands for any free port, and a Unix address without a name for any free name in its folder. */
void address_clear_port(struct address *address);

/* Returns "port 0", or its like for a Unix socket, if the address leaves the choice to the listener. Otherwise NULL. */
const char *address_open_choice(const struct address *address);

/* Fills the list if no resolver is needed. An empty host stands for every address, or for loopback. */
bool address_list_known(const struct address *address, bool is_for_listening, struct address_list *list);

/* Moves one item, and keeps the order of the others. */
void address_list_move(struct address_list *list, size_t from, size_t to);

/* Asks the resolver, and may block. Call it from a blocking job, whose "C" locale keeps the cause in English. */
int address_list_resolve(const struct address *address, struct address_list *list, struct failure *failure);

/* Copies an address or a group id into a user's buffer. A failure, which mentions `name`, is recorded as the call's. */
int address_copy_out(const char *name, const char *text, char *to, size_t capacity);

socklen_t socket_address_size(const union socket_address *address);
uint16_t socket_address_port(const union socket_address *address);
bool socket_address_is_loopback(const union socket_address *address);
bool socket_address_is_wildcard(const union socket_address *address);
bool socket_address_is_link_local(const union socket_address *address);

/* Ignores the ports. Link-local addresses must also be on the same interface. Unix sockets are all on one host. */
bool socket_address_has_host_of(const union socket_address *address, const union socket_address *other);

/* An IPv4 peer of a dual-stack socket comes back as IPv4. The family is AF_UNSPEC if the socket has lost its peer. */
union socket_address socket_local_address(int fd);
union socket_address socket_peer_address(int fd);

/* For a socket that may wait long for a busy peer: ends the wait in half a minute if the peer's host has gone. */
void socket_keep_alive(int fd);

/* The text has UCOMM_ADDRESS_MAX bytes. */
void socket_address_format_host(const union socket_address *address, char *text);
void socket_address_format(const union socket_address *address, char *text);

#endif
