#include "net/worker_address.h"

#include "base/bytes.h"
#include "net/identity.h"
#include "net/interfaces.h"
#include "ucomm/listener.h"

#include <ctype.h>
#include <stdio.h>

#define PREFIX "ucomm-"
#define PREFIX_LENGTH (sizeof PREFIX - 1)
#define HOST_LABEL_MAX 63
#define BYTES_MAX ((UCOMM_WORKER_ADDRESS_MAX - sizeof PREFIX) / 2)

/* A TCP listener's address keeps the first version, so that every release can read it. */
enum {
    VERSION_OF_TCP = 1,
    VERSION_OF_UNIX = 2
};

enum {
    AT_VERSION = 0,
    AT_SIZE = 1,
    AT_PORT = 2,
    AT_LISTENER_ID = 4,
    AT_BOOT = 12,
    AT_NETWORK = 20,
    AT_HOSTS = 28, /* or the path of a Unix socket */
    CHECKSUM_SIZE = 8,

    /* Each host starts with its size. */
    IPV4_SIZE = 1 + 4,
    IPV6_SIZE = 1 + 16 + 4
};

_Static_assert((BYTES_MAX - AT_HOSTS - CHECKSUM_SIZE) / IPV4_SIZE <= ADDRESS_LIST_MAX, "all hosts must fit a list");
_Static_assert(AT_HOSTS + UNIX_PATH_LENGTH_MAX + CHECKSUM_SIZE <= BYTES_MAX, "any path must fit");

static uint8_t size_of_host(const union socket_address *host)
{
    return host->any.sa_family == AF_INET ? IPV4_SIZE : IPV6_SIZE;
}

static size_t write_host(uint8_t *to, const union socket_address *host)
{
    to[0] = size_of_host(host);
    if (to[0] == IPV4_SIZE) {
        memcpy(to + 1, &host->v4.sin_addr, 4);
    } else {
        memcpy(to + 1, &host->v6.sin6_addr, 16);
        store_le(to + 17, 4, host->v6.sin6_scope_id);
    }
    return to[0];
}

static union socket_address read_host(const uint8_t *from, uint16_t port)
{
    union socket_address host = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (from[0] == IPV4_SIZE) {
        host.v4.sin_family = AF_INET;
        memcpy(&host.v4.sin_addr, from + 1, 4);
    } else {
        memcpy(&host.v6.sin6_addr, from + 1, 16);
        host.v6.sin6_scope_id = (uint32_t)load_le(from + 17, 4);
    }
    return host;
}

/* For a listener on every address: as many as fit, and then loopback. */
static int list_hosts(const union socket_address *bound, const struct host_choice *choice, struct address_list *hosts,
                      struct failure *failure)
{
    if (!socket_address_is_wildcard(bound)) {
        *hosts = (struct address_list){1, {*bound}};
        return UCOMM_OK;
    }
    int status = own_addresses_list(choice, bound->any.sa_family == AF_INET, hosts, failure);
    size_t room = BYTES_MAX - AT_HOSTS - IPV4_SIZE - CHECKSUM_SIZE;
    size_t count = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        if (size_of_host(&hosts->items[i]) <= room) {
            room -= size_of_host(&hosts->items[i]);
            hosts->items[count++] = hosts->items[i];
        }
    }
    hosts->items[count].v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    hosts->count = count + 1;
    return status;
}

/* Adds what all versions have to the `size` bytes, and writes them as text. */
static void encode(uint8_t bytes[BYTES_MAX], size_t size, uint64_t listener_id, char *text)
{
    struct identity identity = identity_of_this_thread();
    store_le(bytes + AT_LISTENER_ID, 8, listener_id);
    store_le(bytes + AT_BOOT, 8, identity.parts[IDENTITY_BOOT]);
    store_le(bytes + AT_NETWORK, 8, identity.parts[IDENTITY_NETWORK]);
    bytes[AT_SIZE] = (uint8_t)(size + CHECKSUM_SIZE);
    store_le(bytes + size, CHECKSUM_SIZE, checksum(bytes, size));

    memcpy(text, PREFIX, PREFIX_LENGTH);
    for (size_t i = 0; i < bytes[AT_SIZE]; i++) {
        snprintf(text + PREFIX_LENGTH + 2 * i, sizeof "ff", "%02x", bytes[i]);
    }
}

int worker_address_format(const union socket_address *bound, const struct host_choice *choice, uint64_t listener_id,
                          char *text, struct failure *failure)
{
    struct address_list hosts;
    TRY(list_hosts(bound, choice, &hosts, failure));
    uint8_t bytes[BYTES_MAX] = {[AT_VERSION] = VERSION_OF_TCP};
    store_le(bytes + AT_PORT, 2, socket_address_port(bound));
    size_t size = AT_HOSTS;
    for (size_t i = 0; i < hosts.count; i++) {
        size += write_host(bytes + size, &hosts.items[i]);
    }
    encode(bytes, size, listener_id, text);
    return UCOMM_OK;
}

void worker_address_format_unix(const char *path, uint64_t listener_id, char *text)
{
    uint8_t bytes[BYTES_MAX] = {[AT_VERSION] = VERSION_OF_UNIX};
    size_t length = strnlen(path, UNIX_PATH_LENGTH_MAX);
    copy_bytes(bytes + AT_HOSTS, path, length);
    encode(bytes, AT_HOSTS + length, listener_id, text);
}

bool worker_address_is_meant(const char *text, size_t length)
{
    /* A colon among its last digits would read as a port, but what precedes that is too long for a host name. */
    return length >= PREFIX_LENGTH && text_starts_with_any_case(text, PREFIX) &&
           (memchr(text, ':', length) == NULL || strcspn(text, ".:") > HOST_LABEL_MAX);
}

/* These return what is wrong, or NULL. */
static const char *decode(const char *digits, size_t count, uint8_t *bytes)
{
    if (count > 2 * BYTES_MAX) {
        return "it is too long";
    }
    for (size_t i = 0; i < count; i++) {
        int digit = (unsigned char)digits[i];
        if (!isxdigit(digit)) {
            return "only hexadecimal digits may follow its dash, and a host name needs a port";
        }
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | (isdigit(digit) ? digit - '0' : (digit | 0x20) - 'a' + 10));
    }
    size_t size = count / 2;
    if (size < AT_HOSTS + CHECKSUM_SIZE || count != 2 * (size_t)bytes[AT_SIZE]) {
        return "it is cut short or damaged";
    }
    if (load_le(bytes + size - CHECKSUM_SIZE, CHECKSUM_SIZE) != checksum(bytes, size - CHECKSUM_SIZE)) {
        return "it is damaged";
    }
    bool is_known = bytes[AT_VERSION] == VERSION_OF_TCP || bytes[AT_VERSION] == VERSION_OF_UNIX;
    return is_known ? NULL : "it was made by a newer libucomm";
}

/* In the listener's own network namespace only loopback is dialled. Anywhere else loopback is left out. */
static const char *choose_hosts(const uint8_t *bytes, struct address *address)
{
    struct identity ours = identity_of_this_thread();
    bool is_here = ours.parts[IDENTITY_BOOT] == load_le(bytes + AT_BOOT, 8) &&
                   ours.parts[IDENTITY_NETWORK] == load_le(bytes + AT_NETWORK, 8);
    size_t end = bytes[AT_SIZE] - (size_t)CHECKSUM_SIZE;
    struct address_list *list = &address->known;
    for (size_t at = AT_HOSTS; at < end; at += bytes[at]) {
        if ((bytes[at] != IPV4_SIZE && bytes[at] != IPV6_SIZE) || at + bytes[at] > end) {
            return "its list of hosts is malformed";
        }
        union socket_address host = read_host(bytes + at, address->port);
        if (at == AT_HOSTS) {
            socket_address_format(&host, address->text);
        }
        if (!socket_address_is_loopback(&host)) {
            list->items[list->count++] = host;
        } else if (is_here) {
            *list = (struct address_list){1, {host}};
            socket_address_format(&host, address->text);
            break;
        }
    }
    if (!is_here && (list->count > 1 || (list->count == 1 && socket_address_is_link_local(&list->items[0])))) {
        interfaces_adapt_list(list);
    }
    return end > AT_HOSTS && address->listener_id != 0 ? NULL : "it names no listener";
}

/* A path leads to the listener only on its host, and an abstract name only in its network namespace. */
static const char *choose_path(const uint8_t *bytes, struct address *address)
{
    char path[UNIX_PATH_SIZE];
    size_t length = bytes[AT_SIZE] - (size_t)(AT_HOSTS + CHECKSUM_SIZE);
    snprintf(path, sizeof path, "%.*s", (int)length, (const char *)bytes + AT_HOSTS);
    if (strlen(path) != length || unix_path_check(path) != NULL || unix_path_wants_free_name(path) ||
        address->port != 0) {
        return "its path is malformed";
    }
    address_set_unix(address, path);
    struct identity ours = identity_of_this_thread();
    uint64_t boot = load_le(bytes + AT_BOOT, 8);
    bool can_tell = boot != 0 && ours.parts[IDENTITY_BOOT] != 0; /* a container may lack /proc */
    if (can_tell && (boot != ours.parts[IDENTITY_BOOT] ||
                     (unix_path_is_abstract(path) && ours.parts[IDENTITY_NETWORK] != load_le(bytes + AT_NETWORK, 8)))) {
        address->known.count = 0;
    }
    return address->listener_id != 0 ? NULL : "it names no listener";
}

int worker_address_parse(const char *text, size_t length, struct address *address, struct failure *failure)
{
    uint8_t bytes[BYTES_MAX] = {0};
    const char *problem = decode(text + PREFIX_LENGTH, length - PREFIX_LENGTH, bytes);
    if (problem == NULL) {
        address->port = (uint16_t)load_le(bytes + AT_PORT, 2);
        address->listener_id = load_le(bytes + AT_LISTENER_ID, 8);
        problem = (bytes[AT_VERSION] == VERSION_OF_UNIX ? choose_path : choose_hosts)(bytes, address);
    }
    return problem == NULL ? UCOMM_OK : FAIL(failure, UCOMM_E_INVALID, "bad worker address: %s", problem);
}
