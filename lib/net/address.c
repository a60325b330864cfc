#include "net/address.h"

#include "base/list.h"
#include "net/worker_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS TEXT_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-._"

static union socket_address unmapped(union socket_address address);

/* Each of these returns what is wrong, or NULL. */
static const char *parse_port(const char *text, uint16_t *port)
{
    if (*text == '\0') {
        return "the port is missing after the colon";
    }
    if (!text_is_made_of(text, TEXT_DIGITS)) {
        return "the port must be a number from 0 to 65535";
    }
    unsigned long long value = strtoull(text, NULL, 10);
    *port = (uint16_t)value;
    return value > UINT16_MAX ? "the port is past 65535" : NULL;
}

static const char *parse_ipv6(struct address *address)
{
    char bare[sizeof address->host];
    memcpy(bare, address->host, sizeof bare);
    char *zone = bare;
    strsep(&zone, "%");

    struct sockaddr_in6 *v6 = &address->known.items[0].v6;
    *v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(address->port)};
    if (inet_pton(AF_INET6, bare, &v6->sin6_addr) != 1) {
        return "what stands in brackets is not an IPv6 address";
    }
    if (zone != NULL) {
        v6->sin6_scope_id =
            text_is_made_of(zone, TEXT_DIGITS) ? (uint32_t)strtoul(zone, NULL, 10) : if_nametoindex(zone);
    }
    uint32_t scope = v6->sin6_scope_id;
    address->known.count = 1;
    address->known.items[0] = unmapped(address->known.items[0]);
    return zone != NULL && scope == 0 ? "what follows the % is not an interface of this host" : NULL;
}

static const char *parse_plain_host(struct address *address)
{
    if (strchr(address->host, ':') != NULL) {
        return "an IPv6 address goes in brackets, as in [::1]:5000";
    }
    if (!text_is_made_of(address->host, NAME_CHARACTERS)) {
        return "a host name has only letters, digits, dots, hyphens and underscores, and no spaces";
    }
    /* The resolver would read "10.1" as 10.0.0.1, and "010.0.0.1" as 8.0.0.1. */
    if (address->host[0] != '\0' && text_is_made_of(address->host, TEXT_DIGITS ".")) {
        struct sockaddr_in *v4 = &address->known.items[0].v4;
        *v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(address->port)};
        address->known.count = 1;
        if (inet_pton(AF_INET, address->host, &v4->sin_addr) != 1) {
            return "an IPv4 address is four numbers from 0 to 255, without leading zeros";
        }
    }
    return NULL;
}

static const char *parse_parts(struct address *address)
{
    const char *text = address->text;
    const char *colon = strrchr(text, ':');
    bool is_bracketed = text[0] == '[';
    if (strstr(text, "://") != NULL) {
        return "write host:port, without a scheme";
    }
    if (text[0] == '/' || text[0] == '@' || text_starts_with(text, "./")) {
        return "write host:port, or put unix: before the name of a Unix socket";
    }
    if (colon == NULL || strchr(colon, ']') != NULL) {
        return "it has no port; write host:port";
    }
    if (is_bracketed && colon[-1] != ']') {
        return "the closing bracket must come just before the port's colon";
    }
    size_t length = (size_t)(colon - text) - (is_bracketed ? 2 : 0);
    if (length > HOST_NAME_LENGTH_MAX) {
        return "the host name is too long";
    }
    memcpy(address->host, text + (is_bracketed ? 1 : 0), length);
    const char *problem = parse_port(colon + 1, &address->port);
    if (problem != NULL) {
        return problem;
    }
    return is_bracketed ? parse_ipv6(address) : parse_plain_host(address);
}

void address_set_unix(struct address *address, const char *path)
{
    address->is_unix = true;
    address->port = 0;
    address->known = (struct address_list){1, {{.any.sa_family = AF_UNIX}}};
    snprintf(address->path, sizeof address->path, "%s", path);
    snprintf(address->text, sizeof address->text, UNIX_SCHEME "%s", path);
}

static const char *parse_unix(const char *text, size_t length, struct address *address)
{
    char path[UNIX_PATH_SIZE];
    const char *problem = unix_path_parse(text, length, path);
    if (problem == NULL) {
        address_set_unix(address, path);
    }
    return problem;
}

int address_parse(const char *text, struct address *address, struct failure *failure)
{
    *address = (struct address){0};
    if (text == NULL) {
        return FAIL(failure, UCOMM_E_INVALID, "the address is NULL");
    }
    size_t length = text_unwrap(&text, strlen(text));
    if (length == 0) {
        return FAIL(failure, UCOMM_E_INVALID, "the address is empty; write host:port");
    }
    if (worker_address_is_meant(text, length)) {
        return worker_address_parse(text, length, address, failure);
    }
    text_copy_printable(address->text, sizeof address->text, text, length);
    const char *problem = "it is too long";
    if (unix_path_is_meant(text, length)) {
        problem = parse_unix(text, length, address);
    } else if (length < sizeof address->text) {
        problem = strpbrk(address->text, "\"'") != NULL ? "it has a quote that is not one of a pair around it"
                                                        : parse_parts(address);
    }
    return problem == NULL ? UCOMM_OK
                           : FAIL(failure, UCOMM_E_INVALID, "bad address \"%s\": %s", address->text, problem);
}

bool address_names_loopback(const struct address *address)
{
    if (address->is_unix) {
        return false;
    }
    char name[sizeof address->host];
    size_t length = strlen(address->host);
    snprintf(name, sizeof name, "%.*s", (int)(length - (length > 0 && address->host[length - 1] == '.')),
             address->host);
    const char *dot = strrchr(name, '.');
    return text_is_among(dot != NULL ? dot + 1 : name, "localhost") ||
           text_is_among(name, "localhost.localdomain,localhost4,localhost4.localdomain4,localhost6,"
                               "localhost6.localdomain6,ip6-localhost,ip6-loopback");
}

void address_list_move(struct address_list *list, size_t from, size_t to)
{
    union socket_address moved = list->items[from];
    if (from < to) {
        memmove(&list->items[from], &list->items[from + 1], (to - from) * sizeof moved);
    } else {
        memmove(&list->items[to + 1], &list->items[to], (from - to) * sizeof moved);
    }
    list->items[to] = moved;
}

void address_clear_port(struct address *address)
{
    if (address->is_unix) {
        char folder[UNIX_PATH_SIZE];
        snprintf(folder, sizeof folder, "%.*s", (int)unix_path_folder_length(address->path), address->path);
        address_set_unix(address, folder);
        return;
    }
    address->port = 0;
    for (size_t i = 0; i < address->known.count; i++) {
        address->known.items[i].v4.sin_port = 0; /* which is where IPv6 has it too */
    }
}

const char *address_open_choice(const struct address *address)
{
    if (address->is_unix) {
        return unix_path_wants_free_name(address->path) ? "a Unix address without a name" : NULL;
    }
    return address->port == 0 ? "port 0" : NULL;
}

bool address_list_known(const struct address *address, bool is_for_listening, struct address_list *list)
{
    uint16_t port = htons(address->port);
    union socket_address v4 = {.v4 = {.sin_family = AF_INET, .sin_port = port}};
    union socket_address v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_port = port}};
    if (address->known.count > 0 || address->listener_id != 0) {
        *list = address->known;
    } else if (address->host[0] != '\0') {
        return false;
    } else if (is_for_listening) {
        *list = (struct address_list){2, {v6, v4}}; /* the first takes both families, where there is IPv6 */
    } else {
        v4.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        v6.v6.sin6_addr = in6addr_loopback;
        *list = (struct address_list){2, {v4, v6}};
    }
    return true;
}

int address_list_resolve(const struct address *address, struct address_list *list, struct failure *failure)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *results;
    int error = getaddrinfo(address->host, port, &hints, &results);
    if (error == EAI_SYSTEM) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_NOT_FOUND, "cannot resolve \"%s\"", address->host);
    }
    if (error != 0) {
        return FAIL(failure, error == EAI_MEMORY ? UCOMM_E_NO_RESOURCE : UCOMM_E_NOT_FOUND, "cannot resolve \"%s\": %s",
                    address->host, gai_strerror(error));
    }
    list->count = 0;
    for (const struct addrinfo *result = results; result != NULL && list->count < COUNT_OF(list->items);
         result = result->ai_next) {
        memcpy(&list->items[list->count++], result->ai_addr, result->ai_addrlen);
    }
    freeaddrinfo(results);
    return UCOMM_OK;
}

int address_copy_out(const char *name, const char *text, char *to, size_t capacity)
{
    size_t size = strlen(text) + 1;
    if (size > capacity) {
        return FAIL_CALL(UCOMM_E_TOO_SMALL, "%s needs %zu bytes and the capacity is %zu", name, size, capacity);
    }
    memcpy(to, text, size);
    return UCOMM_OK;
}

static bool is_ipv6(const union socket_address *address)
{
    return address->any.sa_family == AF_INET6;
}

static bool is_unix(const union socket_address *address)
{
    return address->any.sa_family == AF_UNIX;
}

socklen_t socket_address_size(const union socket_address *address)
{
    return is_ipv6(address) ? sizeof address->v6 : sizeof address->v4;
}

uint16_t socket_address_port(const union socket_address *address)
{
    return ntohs(is_ipv6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

bool socket_address_is_loopback(const union socket_address *address)
{
    return is_ipv6(address) ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
                            : ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool socket_address_is_wildcard(const union socket_address *address)
{
    return is_ipv6(address) ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
                            : !is_unix(address) && address->v4.sin_addr.s_addr == INADDR_ANY;
}

bool socket_address_is_link_local(const union socket_address *address)
{
    return is_ipv6(address) && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

bool socket_address_has_host_of(const union socket_address *address, const union socket_address *other)
{
    if (address->any.sa_family != other->any.sa_family ||
        (socket_address_is_link_local(address) && address->v6.sin6_scope_id != other->v6.sin6_scope_id)) {
        return false;
    }
    return is_ipv6(address) ? IN6_ARE_ADDR_EQUAL(&address->v6.sin6_addr, &other->v6.sin6_addr)
                            : address->v4.sin_addr.s_addr == other->v4.sin_addr.s_addr;
}

static union socket_address unmapped(union socket_address address)
{
    if (is_unix(&address)) {
        return (union socket_address){.any.sa_family = AF_UNIX}; /* without the start of its path */
    }
    if (!is_ipv6(&address) || !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr)) {
        return address;
    }
    union socket_address plain = {.v4 = {.sin_family = AF_INET, .sin_port = address.v6.sin6_port}};
    plain.v4.sin_addr.s_addr = address.v6.sin6_addr.s6_addr32[3];
    return plain;
}

union socket_address socket_local_address(int fd)
{
    union socket_address address = {.v6 = {0}};
    getsockname(fd, &address.any, &(socklen_t){sizeof address});
    return unmapped(address);
}

union socket_address socket_peer_address(int fd)
{
    union socket_address address = {.v6 = {0}};
    getpeername(fd, &address.any, &(socklen_t){sizeof address});
    return unmapped(address);
}

void socket_address_format_host(const union socket_address *address, char *text)
{
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE] = "unknown";
    getnameinfo(&address->any, socket_address_size(address), host, sizeof host, NULL, 0, NI_NUMERICHOST);
    snprintf(text, UCOMM_ADDRESS_MAX, is_ipv6(address) ? "[%s]" : "%s", host);
}

void socket_address_format(const union socket_address *address, char *text)
{
    socket_address_format_host(address, text);
    text_add_item(text, UCOMM_ADDRESS_MAX, ":", "%u", socket_address_port(address));
}

void socket_keep_alive(int fd)
{
    enum {
        SECONDS = 5,
        PROBES = 5
    };
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){PROBES}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}
