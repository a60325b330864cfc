#include "group/bootstrap/decree.h"

struct newcomer_list decree_newcomers(const uint8_t *decree, size_t size, size_t members_size)
{
    size_t start = smaller(size, members_size + 1);
    return (struct newcomer_list){decree + start, size - start};
}

bool newcomer_list_next(struct newcomer_list *list, struct info_bytes *info)
{
    size_t size = list->size >= 2 ? load_le(list->bytes, 2) : 0;
    if (!rank_info_has_size(size) || size > list->size - 2) {
        return false;
    }
    *info = (struct info_bytes){list->bytes + 2, size};
    list->bytes += decree_room_for(*info);
    list->size -= decree_room_for(*info);
    return true;
}

bool decree_is_valid(const uint8_t *decree, size_t size, size_t members_size)
{
    if (size < members_size || size > members_size + 1 + NEWCOMER_BYTES_MAX) {
        return false;
    }
    struct newcomer_list list = decree_newcomers(decree, size, members_size);
    for (struct info_bytes info; newcomer_list_next(&list, &info);) {
    }
    return list.size == 0;
}

size_t decree_add_newcomer(uint8_t *decree, size_t size, size_t members_size, bool replaces, struct info_bytes info)
{
    if (size == members_size) {
        decree[size++] = replaces;
    }
    store_le(decree + size, 2, info.size);
    memcpy(decree + size + 2, info.bytes, info.size);
    return size + decree_room_for(info);
}

size_t info_address_length(struct info_bytes info)
{
    return strnlen((const char *)info.bytes + RANK_INFO_AT_ADDRESS, info.size - RANK_INFO_AT_ADDRESS);
}

bool infos_are_of_same_rank(struct info_bytes one, struct info_bytes other)
{
    size_t length = info_address_length(one);
    return length == info_address_length(other) &&
           memcmp(one.bytes + RANK_INFO_AT_ADDRESS, other.bytes + RANK_INFO_AT_ADDRESS, length) == 0;
}
