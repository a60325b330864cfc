#include "connection/interfaces.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

static bool read_address(const struct ifaddrs *entry, union socket_address *address)
{
    if (entry->ifa_addr == NULL || (entry->ifa_flags & IFF_UP) == 0 ||
        (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6)) {
        return false;
    }
    address->any.sa_family = entry->ifa_addr->sa_family;
    memcpy(address, entry->ifa_addr, socket_address_size(address));
    return true;
}

static int list_interfaces(struct ifaddrs **entries, struct failure *failure)
{
    return getifaddrs(entries) == 0 ? UCOMM_OK
                                    : FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot list the interfaces");
}

int interface_of_address(const union socket_address *address, char name[IF_NAMESIZE], struct failure *failure)
{
    struct ifaddrs *entries;
    int status = list_interfaces(&entries, failure);
    if (status != UCOMM_OK) {
        return status;
    }
    const struct ifaddrs *entry = entries;
    for (; entry != NULL; entry = entry->ifa_next) {
        union socket_address own;
        if (read_address(entry, &own) && (socket_address_has_host_of(&own, address) ||
                                          (socket_address_is_loopback(&own) && socket_address_is_loopback(address)))) {
            /* "eth0:1" is only a label on a further address of eth0. */
            snprintf(name, IF_NAMESIZE, "%.*s", (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
            break;
        }
    }
    if (entry == NULL) {
        status = FAIL(failure, UCOMM_E_UNREACHABLE, "no interface of this host has the connection's address");
    }
    freeifaddrs(entries);
    return status;
}

static bool is_default_ipv4_route(const char *line, char *interface)
{
    int matched = 0;
    return sscanf(line, "%15s 00000000 %*s %*s %*s %*s %*s 00000000%n", interface, &matched) == 1 && matched > 0;
}

/* The kernel lists "no route" as a default route through loopback. */
static bool is_default_ipv6_route(const char *line, char *interface)
{
    return sscanf(line, "00000000000000000000000000000000 00 %*s %*s %*s %*s %*s %*s %*s %15s", interface) == 1 &&
           strcmp(interface, "lo") != 0;
}

/* Routes to one destination are listed by rising metric, so the first is the one in use. */
static bool find_default_route(const char *table, bool (*is_default)(const char *line, char *interface),
                               char interface[IF_NAMESIZE])
{
    FILE *routes = fopen(table, "re");
    if (routes == NULL) {
        return false;
    }
    char line[256];
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, routes) != NULL) {
        is_found = is_default(line, interface);
    }
    fclose(routes);
    return is_found;
}

static void find_default_interface(char interface[IF_NAMESIZE])
{
    if (!find_default_route("/proc/thread-self/net/route", is_default_ipv4_route, interface) &&
        !find_default_route("/proc/thread-self/net/ipv6_route", is_default_ipv6_route, interface)) {
        interface[0] = '\0';
    }
}

#define BEST_MERIT 9
#define LOOPBACK_MERIT 5

/* Higher is better. A link-local address is no use to a peer, which would need its own name for the interface. */
static int merit(const struct ifaddrs *entry, const union socket_address *address, const char *default_interface)
{
    bool is_ipv4 = address->any.sa_family == AF_INET;
    if (!is_ipv4 && IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr)) {
        return 1;
    }
    int reach = 2;
    if ((entry->ifa_flags & IFF_LOOPBACK) == 0) {
        reach = (entry->ifa_flags & IFF_RUNNING) != 0 ? 3 : 1;
    }
    return 2 * (strcmp(entry->ifa_name, default_interface) == 0 ? 4 : reach) + is_ipv4;
}

int interfaces_list_reachable(bool only_ipv4, size_t limit, struct address_list *list, struct failure *failure)
{
    list->count = 0;
    struct ifaddrs *entries;
    int status = list_interfaces(&entries, failure);
    if (status != UCOMM_OK) {
        return status;
    }
    char default_interface[IF_NAMESIZE];
    find_default_interface(default_interface);
    for (int wanted = BEST_MERIT; wanted > LOOPBACK_MERIT; wanted--) {
        for (const struct ifaddrs *entry = entries; entry != NULL && list->count < limit; entry = entry->ifa_next) {
            union socket_address own;
            if (read_address(entry, &own) && merit(entry, &own, default_interface) == wanted &&
                (own.any.sa_family == AF_INET || !only_ipv4)) {
                list->items[list->count++] = own;
            }
        }
    }
    freeifaddrs(entries);
    return UCOMM_OK;
}

int ucomm_host_address(const char *interface_name, char *address, size_t capacity)
{
    struct ifaddrs *entries;
    int status = address != NULL ? list_interfaces(&entries, call_failure()) : FAIL_NULL("the place for the address");
    if (status != UCOMM_OK) {
        return status;
    }
    char default_interface[IF_NAMESIZE];
    find_default_interface(default_interface);

    char best[UCOMM_ADDRESS_MAX] = "";
    int best_merit = 0;
    for (const struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next) {
        union socket_address own;
        if (read_address(entry, &own) && (interface_name == NULL || strcmp(entry->ifa_name, interface_name) == 0) &&
            merit(entry, &own, default_interface) > best_merit) {
            best_merit = merit(entry, &own, default_interface);
            socket_address_format_host(&own, best);
        }
    }
    freeifaddrs(entries);

    if (best_merit == 0 && interface_name == NULL) {
        return FAIL_CALL(UCOMM_E_NOT_FOUND, "no interface is up and has an address");
    }
    if (best_merit == 0) {
        return FAIL_CALL(UCOMM_E_NOT_FOUND, "the interface \"%s\" %s", interface_name,
                         if_nametoindex(interface_name) == 0 ? "does not exist" : "is down or has no address");
    }
    return address_copy_out(best, address, capacity);
}
