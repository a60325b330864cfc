#include "net/own_addresses.h"

#include "base/list.h"
#include "net/interfaces.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

/* How likely an address is to be reached from another host, from the least. */
enum reach {
    REACH_NONE,
    REACH_LINK_LOCAL,
    REACH_NO_CARRIER,
    REACH_LOOPBACK,
    REACH_FURTHER, /* not the first of its interface, which must not crowd out the others */
    REACH_BRIDGE,  /* which mostly leads to containers */
    REACH_OTHER,
    REACH_DEFAULT_ROUTE,
    REACH_KNOWN
};

static enum reach reach_of(const struct ifaddrs *entry, const union socket_address *address,
                           const char *default_interface)
{
    char bridge[sizeof "/sys/class/net//bridge" + IF_NAMESIZE];
    snprintf(bridge, sizeof bridge, "/sys/class/net/%s/bridge", entry->ifa_name);
    if (socket_address_is_link_local(address)) {
        return REACH_LINK_LOCAL;
    }
    if (strcmp(entry->ifa_name, default_interface) == 0) {
        return REACH_DEFAULT_ROUTE;
    }
    if ((entry->ifa_flags & IFF_LOOPBACK) != 0) {
        return REACH_LOOPBACK;
    }
    if ((entry->ifa_flags & IFF_RUNNING) == 0) {
        return REACH_NO_CARRIER;
    }
    return access(bridge, F_OK) == 0 ? REACH_BRIDGE : REACH_OTHER;
}

/* Higher is better, and IPv4 wins a tie. */
static int merit(enum reach reach, const union socket_address *address)
{
    return 2 * (int)reach + (address->any.sa_family == AF_INET);
}

static bool is_among_devices(const struct ifaddrs *entry, const char *net_devices)
{
    char name[IF_NAMESIZE];
    interface_write_name(entry, name);
    bool is_negated = net_devices[0] == '^';
    for (const char *item = net_devices + is_negated; *item != '\0'; item += *item == ',') {
        size_t length = strcspn(item, ",");
        if (length == strlen(name) && text_starts_with(item, name)) {
            return !is_negated;
        }
        item += length;
    }
    return is_negated;
}

/* A list of InfiniBand devices says nothing of interfaces, even with loopback beside them. */
static bool leaves_an_address(const struct ifaddrs *entry, const char *net_devices)
{
    union socket_address own;
    while (entry != NULL && !(interface_read_address(entry, &own) && !socket_address_is_loopback(&own) &&
                              is_among_devices(entry, net_devices))) {
        entry = entry->ifa_next;
    }
    return entry != NULL || strcmp(net_devices, "lo") == 0;
}

struct ranking {
    struct address_list *list;
    int merits[ADDRESS_LIST_MAX];
};

/* Behind those that are as good. If the list is full, the worst is dropped. */
static void insert(struct ranking *ranking, const union socket_address *address, int its_merit)
{
    struct address_list *list = ranking->list;
    size_t place = list->count;
    while (place > 0 && ranking->merits[place - 1] < its_merit) {
        place--;
    }
    if (place < COUNT_OF(list->items)) {
        list->count += list->count < COUNT_OF(list->items);
        list->items[list->count - 1] = *address;
        address_list_move(list, list->count - 1, place);
        memmove(&ranking->merits[place + 1], &ranking->merits[place], (list->count - 1 - place) * sizeof(int));
        ranking->merits[place] = its_merit;
    }
}

static void rank_addresses(const struct ifaddrs *entries, const struct host_choice *choice, bool only_ipv4,
                           struct ranking *ranking)
{
    char default_interface[IF_NAMESIZE];
    find_default_interface(default_interface);
    bool is_narrowed = leaves_an_address(entries, choice->net_devices);
    const struct ifaddrs *previous = NULL;
    for (const struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next) {
        union socket_address own;
        if (!interface_read_address(entry, &own) || (only_ipv4 && own.any.sa_family != AF_INET) ||
            socket_address_is_loopback(&own)) {
            continue;
        }
        enum reach reach = reach_of(entry, &own, default_interface);
        bool is_further = previous != NULL && previous->ifa_addr->sa_family == own.any.sa_family &&
                          strcmp(previous->ifa_name, entry->ifa_name) == 0;
        previous = entry;
        if (choice->first != NULL && socket_address_has_host_of(&own, choice->first)) {
            insert(ranking, &own, merit(REACH_KNOWN, &own));
        } else if ((reach >= REACH_BRIDGE || reach == REACH_LINK_LOCAL) &&
                   (!is_narrowed || is_among_devices(entry, choice->net_devices))) {
            insert(ranking, &own, merit(is_further && reach != REACH_LINK_LOCAL ? REACH_FURTHER : reach, &own));
        }
    }
}

int own_addresses_list(const struct host_choice *choice, bool only_ipv4, struct address_list *list,
                       struct failure *failure)
{
    list->count = 0;
    struct ifaddrs *entries;
    TRY(interfaces_list(&entries, failure));
    struct ranking ranking = {.list = list};
    rank_addresses(entries, choice, only_ipv4, &ranking);
    freeifaddrs(entries);

    /* Every interface has a link-local address, and a peer must try each on all of its own. So they are a last resort.
     */
    int link_local = 2 * REACH_LINK_LOCAL;
    while (list->count > 1 && ranking.merits[0] > link_local && ranking.merits[list->count - 1] == link_local) {
        list->count--;
    }
    return UCOMM_OK;
}

int ucomm_host_address(const char *interface_name, char *address, size_t capacity)
{
    struct ifaddrs *entries;
    TRY(address != NULL ? interfaces_list(&entries, call_failure()) : FAIL_NULL("the place for the address"));
    char default_interface[IF_NAMESIZE];
    find_default_interface(default_interface);

    char wanted[IF_NAMESIZE] = "";
    if (interface_name != NULL) {
        text_copy_unwrapped(wanted, sizeof wanted, interface_name, strlen(interface_name));
    }
    char best[UCOMM_ADDRESS_MAX] = "";
    int best_merit = 0;
    for (const struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next) {
        union socket_address own;
        if (!interface_read_address(entry, &own) || (interface_name != NULL && strcmp(entry->ifa_name, wanted) != 0)) {
            continue;
        }
        int its_merit = merit(reach_of(entry, &own, default_interface), &own);
        if (its_merit > best_merit) {
            best_merit = its_merit;
            socket_address_format_host(&own, best);
        }
    }
    freeifaddrs(entries);

    if (best_merit == 0 && interface_name == NULL) {
        return FAIL_CALL(UCOMM_E_NOT_FOUND, "no interface is up and has an address");
    }
    if (best_merit == 0) {
        return FAIL_CALL(UCOMM_E_NOT_FOUND, "the interface \"%s\" %s", interface_name,
                         if_nametoindex(wanted) == 0 ? "does not exist" : "is down or has no address");
    }
    return address_copy_out("the address", best, address, capacity);
}
