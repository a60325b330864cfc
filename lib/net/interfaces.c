#include "net/interfaces.h"

#include "base/list.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

bool interface_read_address(const struct ifaddrs *entry, union socket_address *address)
{
    if (entry->ifa_addr == NULL || (entry->ifa_flags & IFF_UP) == 0 ||
        (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6)) {
        return false;
    }
    address->any.sa_family = entry->ifa_addr->sa_family;
    memcpy(address, entry->ifa_addr, socket_address_size(address));
    return true;
}

int interfaces_list(struct ifaddrs **entries, struct failure *failure)
{
    return getifaddrs(entries) == 0 ? UCOMM_OK
                                    : FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot list the interfaces");
}

/* "eth0:1" is only a label on a further address of eth0. */
void interface_write_name(const struct ifaddrs *entry, char name[IF_NAMESIZE])
{
    snprintf(name, IF_NAMESIZE, "%.*s", (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
}

static const struct ifaddrs *find_owner(const struct ifaddrs *entry, const union socket_address *address)
{
    for (; entry != NULL; entry = entry->ifa_next) {
        union socket_address own;
        if (interface_read_address(entry, &own) &&
            (socket_address_has_host_of(&own, address) ||
             (socket_address_is_loopback(&own) && socket_address_is_loopback(address)))) {
            break;
        }
    }
    return entry;
}

int interface_of_address(const union socket_address *address, char name[IF_NAMESIZE], struct failure *failure)
{
    struct ifaddrs *entries;
    TRY(interfaces_list(&entries, failure));
    const struct ifaddrs *owner = find_owner(entries, address);
    int status = UCOMM_OK;
    if (owner != NULL) {
        interface_write_name(owner, name);
    } else {
        status = FAIL(failure, UCOMM_E_UNREACHABLE, "no interface of this host has the connection's address");
    }
    freeifaddrs(entries);
    return status;
}

static void append(struct address_list *list, const union socket_address *address)
{
    if (list->count < COUNT_OF(list->items)) {
        list->items[list->count++] = *address;
    }
}

static void append_for_each_link(struct address_list *list, union socket_address address, const struct ifaddrs *entry)
{
    for (address.v6.sin6_scope_id = 0; entry != NULL; entry = entry->ifa_next) {
        union socket_address own;
        if (interface_read_address(entry, &own) && socket_address_is_link_local(&own) &&
            own.v6.sin6_scope_id != address.v6.sin6_scope_id) {
            address.v6.sin6_scope_id = own.v6.sin6_scope_id;
            append(list, &address);
        }
    }
}

void interfaces_adapt_list(struct address_list *list)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0) {
        return; /* which takes a descriptor, as connecting will */
    }
    const struct address_list given = *list;
    list->count = 0;
    for (size_t i = 0; i < given.count; i++) {
        if (socket_address_is_link_local(&given.items[i])) {
            append_for_each_link(list, given.items[i], entries);
        } else {
            append(list, &given.items[i]);
        }
    }
    for (size_t i = list->count; i-- > 0;) {
        if (find_owner(entries, &list->items[i]) != NULL) {
            address_list_move(list, i, list->count - 1);
        }
    }
    freeifaddrs(entries);
}
