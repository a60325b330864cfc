#include "group/bootstrap/codec.h"

#include "net/worker_address.h"

#include <stdio.h>

#define MAGIC UINT64_C(0x7072676d6d6f6375) /* "ucommgrp" */
#define ID_PREFIX "group-"
#define ID_PREFIX_LENGTH (sizeof ID_PREFIX - 1)

_Static_assert(ID_PREFIX_LENGTH + UCOMM_WORKER_ADDRESS_MAX <= UCOMM_GROUP_ID_MAX, "the longest id must fit");

/* Offsets in a GREETING. */
enum {
    AT_VERSION = 0,
    AT_PURPOSE = 2,
    AT_RANK = 4,
    AT_SIZE = 8,
    AT_TOKEN = 12,
    AT_CALLEE = 20,
    COMMON_SIZE = 28,

    AT_JOIN_TIMEOUT = COMMON_SIZE,
    AT_CAME_BY_LOOPBACK = 32,
    AT_USER = 33,
    AT_BOOT = 37,
    AT_NETWORK = 45,
    AT_JOB = 53,
    AT_RANK_INFO = AT_JOB + 8 * JOB_PARTS,

    AT_ROUND = COMMON_SIZE,
    AT_LINEAGE = 32,
    AT_DECREES = 40,
    AT_FAULT_WORD = 44,
    AT_CAUSE = 52
};

_Static_assert(AT_RANK_INFO + RANK_INFO_MAX == GREETING_MAX && AT_CAUSE + CAUSE_MAX <= GREETING_MAX,
               "each greeting must fit");

/* Offsets in a PROMISE. */
enum {
    AT_HALFWAY = 0,
    AT_TIMEOUT = 4,
    AT_MIN_SIZE = 8,
    AT_MAX_SIZE = 12,
    AT_FLAGS = 16,
    AT_LISTS = 17,

    PERMITS_MINORITY = 1,
    REPLACES = 2,
    HAS_CUT_OFF = 4
};

/* Offsets in CONTACTS. */
enum {
    AT_GENERATION = 0,
    AT_SENDER = 4,
    AT_REACH = 12,
    AT_COUNT = 13,
    AT_MET = 14,
    AT_INFOS = AT_MET + UCOMM_ADDRESS_MAX
};

bool rank_info_decode(const uint8_t *bytes, size_t size, struct rank_info *info)
{
    if (!rank_info_has_size(size)) {
        return false;
    }
    *info = (struct rank_info){.size = size};
    memcpy(info->bytes, bytes, size);
    return true;
}

/* These two return the size of the whole greeting. */
static size_t encode_join(const struct greeting *greeting, uint8_t *bytes)
{
    const struct job *job = &greeting->join.job;
    store_le(bytes + AT_JOIN_TIMEOUT, 4, greeting->join.timeout_ms);
    bytes[AT_CAME_BY_LOOPBACK] = greeting->join.came_by_loopback;
    store_le(bytes + AT_USER, 4, job->user);
    store_le(bytes + AT_BOOT, 8, job->boot);
    store_le(bytes + AT_NETWORK, 8, job->network);
    for (size_t part = 0; part < JOB_PARTS; part++) {
        store_le(bytes + AT_JOB + 8 * part, 8, job->hashes[part]);
    }
    copy_bytes(bytes + AT_RANK_INFO, greeting->join.info.bytes, greeting->join.info.size);
    return AT_RANK_INFO + greeting->join.info.size;
}

static size_t encode_prepare(const struct greeting *greeting, uint8_t *bytes)
{
    struct wire_frame fault = fault_encode(&greeting->prepare.fault);
    store_le(bytes + AT_ROUND, 4, greeting->prepare.round);
    store_le(bytes + AT_LINEAGE, 8, greeting->prepare.lineage);
    store_le(bytes + AT_DECREES, 4, greeting->prepare.generation);
    store_le(bytes + AT_FAULT_WORD, 8, fault.word);
    copy_bytes(bytes + AT_CAUSE, fault.payload, fault.length);
    return AT_CAUSE + (size_t)fault.length;
}

struct wire_frame greeting_encode(const struct greeting *greeting, uint8_t bytes[GREETING_MAX])
{
    store_le(bytes + AT_VERSION, 2, GROUP_VERSION);
    store_le(bytes + AT_PURPOSE, 2, greeting->purpose);
    store_le(bytes + AT_RANK, 4, (uint64_t)greeting->rank);
    store_le(bytes + AT_SIZE, 4, (uint64_t)greeting->size);
    store_le(bytes + AT_TOKEN, 8, greeting->token);
    store_le(bytes + AT_CALLEE, 8, greeting->callee);
    size_t size = COMMON_SIZE;
    if (greeting->purpose != TO_CONNECT) {
        size = greeting->purpose == TO_PREPARE ? encode_prepare(greeting, bytes) : encode_join(greeting, bytes);
    }
    return (struct wire_frame){.type = GROUP_GREETING, .word = MAGIC, .length = (uint32_t)size, .payload = bytes};
}

static bool decode_join(const uint8_t *bytes, size_t size, struct greeting *greeting)
{
    if (size < AT_RANK_INFO || bytes[AT_CAME_BY_LOOPBACK] > 1) {
        return false;
    }
    struct job *job = &greeting->join.job;
    greeting->join.timeout_ms = (uint32_t)load_le(bytes + AT_JOIN_TIMEOUT, 4);
    greeting->join.came_by_loopback = bytes[AT_CAME_BY_LOOPBACK] != 0;
    job->user = (uint32_t)load_le(bytes + AT_USER, 4);
    job->boot = load_le(bytes + AT_BOOT, 8);
    job->network = load_le(bytes + AT_NETWORK, 8);
    for (size_t part = 0; part < JOB_PARTS; part++) {
        job->hashes[part] = load_le(bytes + AT_JOB + 8 * part, 8);
    }
    return greeting->purpose == TO_WAIT
               ? size == AT_RANK_INFO
               : rank_info_decode(bytes + AT_RANK_INFO, size - AT_RANK_INFO, &greeting->join.info);
}

static bool decode_prepare(const uint8_t *bytes, size_t size, struct greeting *greeting)
{
    if (size < AT_CAUSE) {
        return false;
    }
    const struct wire_frame fault = {.type = GROUP_FAULT,
                                     .word = load_le(bytes + AT_FAULT_WORD, 8),
                                     .length = (uint32_t)(size - AT_CAUSE),
                                     .payload = bytes + AT_CAUSE};
    greeting->prepare.round = (uint32_t)load_le(bytes + AT_ROUND, 4);
    greeting->prepare.lineage = load_le(bytes + AT_LINEAGE, 8);
    greeting->prepare.generation = (uint32_t)load_le(bytes + AT_DECREES, 4);
    return greeting->prepare.round > 0 && fault_decode(&fault, greeting->size, &greeting->prepare.fault);
}

bool greeting_decode(const struct wire_frame *frame, struct greeting *greeting)
{
    const uint8_t *bytes = frame->payload;
    if (frame->type != GROUP_GREETING || frame->word != MAGIC || frame->length < COMMON_SIZE ||
        greeting_version(frame) != GROUP_VERSION) {
        return false;
    }
    uint64_t purpose = load_le(bytes + AT_PURPOSE, 2);
    uint64_t rank = load_le(bytes + AT_RANK, 4);
    uint64_t size = load_le(bytes + AT_SIZE, 4);
    if (purpose < TO_JOIN || purpose > TO_WAIT || rank >= size || size > UCOMM_GROUP_SIZE_MAX) {
        return false;
    }
    *greeting = (struct greeting){.purpose = (enum purpose)purpose,
                                  .token = load_le(bytes + AT_TOKEN, 8),
                                  .rank = (int)rank,
                                  .size = (int)size,
                                  .callee = load_le(bytes + AT_CALLEE, 8)};
    if (purpose == TO_CONNECT) {
        return frame->length == COMMON_SIZE;
    }
    return (purpose == TO_PREPARE ? decode_prepare : decode_join)(bytes, frame->length, greeting);
}

unsigned greeting_version(const struct wire_frame *frame)
{
    bool is_greeting = frame->type == GROUP_GREETING && frame->word == MAGIC && frame->length >= AT_PURPOSE;
    return is_greeting ? (unsigned)load_le(frame->payload + AT_VERSION, 2) : GROUP_VERSION;
}

struct wire_frame promise_encode(const struct promise *promise, size_t members_size, uint8_t bytes[PROMISE_MAX])
{
    size_t cut_off_size = promise->cut_off != NULL ? members_size : 0;
    size_t decree_size = promise->accepted != 0 ? promise->decree_size : 0;
    store_le(bytes + AT_HALFWAY, 4, promise->halfway_ms);
    store_le(bytes + AT_TIMEOUT, 4, promise->timeout_ms);
    store_le(bytes + AT_MIN_SIZE, 4, (uint64_t)promise->growth.min_size);
    store_le(bytes + AT_MAX_SIZE, 4, (uint64_t)promise->growth.max_size);
    bytes[AT_FLAGS] = (uint8_t)((promise->permits_minority ? PERMITS_MINORITY : 0) |
                                (promise->growth.replaces ? REPLACES : 0) | (cut_off_size > 0 ? HAS_CUT_OFF : 0));
    copy_bytes(bytes + AT_LISTS, promise->cut_off, cut_off_size);
    copy_bytes(bytes + AT_LISTS + cut_off_size, promise->decree, decree_size);
    return (struct wire_frame){.type = GROUP_PROMISE,
                               .word = promise->accepted,
                               .length = (uint32_t)(AT_LISTS + cut_off_size + decree_size),
                               .payload = bytes};
}

bool promise_decode(const struct wire_frame *frame, size_t members_size, struct promise *promise)
{
    const uint8_t *bytes = frame->payload;
    if (frame->type != GROUP_PROMISE || frame->length < AT_LISTS) {
        return false;
    }
    size_t at_decree = AT_LISTS + ((bytes[AT_FLAGS] & HAS_CUT_OFF) != 0 ? members_size : 0);
    uint64_t min_size = load_le(bytes + AT_MIN_SIZE, 4);
    uint64_t max_size = load_le(bytes + AT_MAX_SIZE, 4);
    if (frame->length < at_decree || min_size > max_size || max_size > UCOMM_GROUP_SIZE_MAX) {
        return false;
    }
    *promise = (struct promise){.halfway_ms = (uint32_t)load_le(bytes + AT_HALFWAY, 4),
                                .timeout_ms = (uint32_t)load_le(bytes + AT_TIMEOUT, 4),
                                .permits_minority = (bytes[AT_FLAGS] & PERMITS_MINORITY) != 0,
                                .growth = {(int)min_size, (int)max_size, (bytes[AT_FLAGS] & REPLACES) != 0},
                                .accepted = frame->word,
                                .decree = bytes + at_decree,
                                .decree_size = frame->length - at_decree,
                                .cut_off = at_decree > AT_LISTS ? bytes + AT_LISTS : NULL};
    return promise->accepted != 0 ? decree_is_valid(promise->decree, promise->decree_size, members_size)
                                  : promise->decree_size == 0;
}

struct wire_frame contacts_encode(const struct contacts *contacts, uint8_t bytes[CONTACTS_SIZE_MAX])
{
    size_t infos_size = (size_t)contacts->count * contacts->info_size;
    store_le(bytes + AT_GENERATION, 4, contacts->generation);
    store_le(bytes + AT_SENDER, 8, contacts->sender);
    bytes[AT_REACH] = (uint8_t)contacts->reach;
    bytes[AT_COUNT] = (uint8_t)contacts->count;
    memcpy(bytes + AT_MET, contacts->met, sizeof contacts->met);
    memcpy(bytes + AT_INFOS, contacts->infos, infos_size);
    return (struct wire_frame){.type = GROUP_CONTACTS,
                               .word = contacts->lineage,
                               .length = (uint32_t)(AT_INFOS + infos_size),
                               .payload = bytes};
}

bool contacts_decode(const struct wire_frame *frame, struct contacts *contacts)
{
    const uint8_t *bytes = frame->payload;
    if (frame->type != GROUP_CONTACTS || frame->word == 0 || frame->length < AT_INFOS ||
        bytes[AT_REACH] > REACH_FOLDER || bytes[AT_COUNT] == 0 || bytes[AT_COUNT] > CONTACTS_MAX ||
        bytes[AT_INFOS - 1] != '\0') {
        return false;
    }
    *contacts = (struct contacts){.lineage = frame->word,
                                  .generation = (uint32_t)load_le(bytes + AT_GENERATION, 4),
                                  .sender = load_le(bytes + AT_SENDER, 8),
                                  .reach = (enum reach)bytes[AT_REACH],
                                  .count = bytes[AT_COUNT],
                                  .infos = bytes + AT_INFOS,
                                  .info_size = (frame->length - AT_INFOS) / bytes[AT_COUNT]};
    memcpy(contacts->met, bytes + AT_MET, sizeof contacts->met);
    return rank_info_has_size(contacts->info_size);
}

int rank_info_read_address(const uint8_t *info, size_t size, struct address *address, struct failure *failure)
{
    char text[UCOMM_WORKER_ADDRESS_MAX];
    snprintf(text, sizeof text, "%.*s", (int)(size - RANK_INFO_AT_ADDRESS), (const char *)info + RANK_INFO_AT_ADDRESS);
    if (!worker_address_is_meant(text, strlen(text))) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "its address is not known");
    }
    return address_parse(text, address, failure);
}

void group_id_format(const char *worker_address, char id[UCOMM_GROUP_ID_MAX])
{
    snprintf(id, UCOMM_GROUP_ID_MAX, ID_PREFIX "%s", worker_address);
}

static int parse_id(const char *text, size_t length, struct address *address, struct failure *failure)
{
    struct failure why;
    if (!worker_address_is_meant(text, length)) {
        return FAIL(failure, UCOMM_E_INVALID, "bad group id: it is cut short or damaged, and a host name needs a port");
    }
    *address = (struct address){0};
    if (worker_address_parse(text, length, address, &why) != UCOMM_OK) {
        const char *problem = strchr(why.cause, ':');
        return FAIL(failure, UCOMM_E_INVALID, "bad group id%s", problem != NULL ? problem : "");
    }
    return UCOMM_OK;
}

/* Resolves a name for loopback without the resolver, so that rank 0 and the others agree on the address. */
static void resolve_as_loopback(struct address *address)
{
    bool prefers_ipv6 = strchr(address->host, '6') != NULL;
    address_list_known(&(struct address){.port = address->port}, false, &address->known);
    address_list_move(&address->known, prefers_ipv6, 0);
}

int meeting_parse(const char *text, struct address *address, struct failure *failure)
{
    if (text == NULL) {
        return FAIL(failure, UCOMM_E_INVALID, "the group id or root address is NULL");
    }
    const char *bare = text;
    size_t length = text_unwrap(&bare, strlen(text));
    if (text_starts_with_any_case(bare, ID_PREFIX) && strchr(bare, ':') == NULL) {
        return parse_id(bare + ID_PREFIX_LENGTH, length - ID_PREFIX_LENGTH, address, failure);
    }
    TRY(address_parse(text, address, failure));
    if (address_names_loopback(address)) {
        resolve_as_loopback(address);
    }
    if (address->listener_id != 0) {
        return FAIL(failure, UCOMM_E_INVALID, "a worker address is neither a group id nor a root address");
    }
    if (address_open_choice(address) != NULL) {
        return FAIL(failure, UCOMM_E_INVALID, "bad root address \"%s\": the other ranks cannot know %s", address->text,
                    address_open_choice(address));
    }
    return UCOMM_OK;
}
