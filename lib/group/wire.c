#include "group/wire.h"

#include "base/clock.h"
#include "connection/worker_address.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#define MAGIC UINT64_C(0x7072676d6d6f6375) /* "ucommgrp" */
#define VERSION 1
#define ID_PREFIX "group-"
#define ID_PREFIX_LENGTH (sizeof ID_PREFIX - 1)

_Static_assert(ID_PREFIX_LENGTH + UCOMM_WORKER_ADDRESS_MAX <= UCOMM_GROUP_ID_MAX, "the longest id must fit");

enum {
    AT_VERSION = 0,
    AT_PURPOSE = 2,
    AT_RANK = 4,
    AT_SIZE = 8,
    AT_PATIENCE = 12,
    AT_TOKEN = 16,
    AT_CARD = GREETING_MAX - CARD_MAX
};

/* A step of SplitMix64. checksum() would not do: it is nearly linear in small numbers. */
static uint64_t scramble(uint64_t word)
{
    word += UINT64_C(0x9e3779b97f4a7c15);
    word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return word ^ word >> 31;
}

uint64_t token_derive(uint64_t parent, uint64_t first, uint64_t second)
{
    return scramble(scramble(scramble(parent) ^ first) ^ second) | 1;
}

uint64_t token_create(void)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0) {
        random = 0; /* the time and the process must do */
    }
    return token_derive(random, clock_now(), (uint64_t)getpid());
}

struct frame greeting_encode(const struct greeting *greeting, uint8_t bytes[GREETING_MAX])
{
    store_le(bytes + AT_VERSION, 2, VERSION);
    store_le(bytes + AT_PURPOSE, 2, greeting->purpose);
    store_le(bytes + AT_RANK, 4, (uint64_t)greeting->rank);
    store_le(bytes + AT_SIZE, 4, (uint64_t)greeting->size);
    store_le(bytes + AT_PATIENCE, 4, greeting->patience_ms);
    store_le(bytes + AT_TOKEN, 8, greeting->token);
    copy_bytes(bytes + AT_CARD, greeting->card, greeting->card_size);
    return (struct frame){
        .type = GROUP_GREETING, .word = MAGIC, .length = (uint32_t)(AT_CARD + greeting->card_size), .payload = bytes};
}

bool greeting_decode(const struct frame *frame, struct greeting *greeting)
{
    const uint8_t *bytes = frame->payload;
    if (frame->type != GROUP_GREETING || frame->word != MAGIC || frame->length < AT_CARD ||
        frame->length > GREETING_MAX || load_le(bytes + AT_VERSION, 2) != VERSION) {
        return false;
    }
    uint64_t purpose = load_le(bytes + AT_PURPOSE, 2);
    uint64_t rank = load_le(bytes + AT_RANK, 4);
    uint64_t size = load_le(bytes + AT_SIZE, 4);
    size_t card_size = frame->length - AT_CARD;
    if (purpose < TO_JOIN || purpose > TO_CALL_ROLL || rank >= size || size > UCOMM_GROUP_SIZE_MAX ||
        (purpose == TO_JOIN && card_size <= CARD_AT_ADDRESS)) {
        return false;
    }
    *greeting = (struct greeting){.purpose = (enum purpose)purpose,
                                  .token = load_le(bytes + AT_TOKEN, 8),
                                  .rank = (int)rank,
                                  .size = (int)size,
                                  .patience_ms = (uint32_t)load_le(bytes + AT_PATIENCE, 4),
                                  .card_size = card_size};
    copy_bytes(greeting->card, bytes + AT_CARD, card_size);
    return true;
}

bool greeting_is_of_another_version(const struct frame *frame)
{
    return frame->type == GROUP_GREETING && frame->word == MAGIC && frame->length >= AT_PURPOSE &&
           load_le(frame->payload + AT_VERSION, 2) != VERSION;
}

struct frame fault_encode(const struct fault *fault)
{
    return (struct frame){.type = GROUP_FAULT,
                          .word = (uint64_t)(fault->culprit + 1) << 32 | (uint32_t)-fault->failure.status,
                          .length = (uint32_t)strlen(fault->failure.cause),
                          .payload = (const uint8_t *)fault->failure.cause};
}

bool fault_decode(const struct frame *frame, int size, struct fault *fault)
{
    uint64_t culprit_and_one = frame->word >> 32;
    uint32_t negated_status = (uint32_t)frame->word;
    if (frame->type != GROUP_FAULT || culprit_and_one > (uint64_t)size || negated_status == 0 ||
        negated_status > INT16_MAX) {
        return false;
    }
    fault->culprit = (int)culprit_and_one - 1;
    fault->failure.status = -(int)negated_status;
    text_copy_printable(fault->failure.cause, sizeof fault->failure.cause, frame->payload, frame->length);
    return true;
}

int card_read_address(const uint8_t *card, size_t size, struct address *address, struct failure *failure)
{
    char text[UCOMM_WORKER_ADDRESS_MAX];
    snprintf(text, sizeof text, "%.*s", (int)(size - CARD_AT_ADDRESS), (const char *)card + CARD_AT_ADDRESS);
    if (!worker_address_is_meant(text, strlen(text))) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "its address is not known");
    }
    return address_parse(text, address, failure);
}

int group_id_format(const union socket_address *bound, uint64_t token, char id[UCOMM_GROUP_ID_MAX],
                    struct failure *failure)
{
    memcpy(id, ID_PREFIX, ID_PREFIX_LENGTH);
    return worker_address_format(bound, token, id + ID_PREFIX_LENGTH, failure);
}

static int parse_id(const char *text, struct address *address, struct failure *failure)
{
    struct failure why;
    if (!worker_address_is_meant(text, strlen(text))) {
        return FAIL(failure, UCOMM_E_INVALID, "bad group id: it is cut short or damaged, and a host name needs a port");
    }
    if (address_parse(text, address, &why) != UCOMM_OK) {
        const char *problem = strchr(why.cause, ':');
        return FAIL(failure, UCOMM_E_INVALID, "bad group id%s", problem != NULL ? problem : "");
    }
    return UCOMM_OK;
}

int meeting_parse(const char *text, struct address *address, struct failure *failure)
{
    if (text == NULL) {
        return FAIL(failure, UCOMM_E_INVALID, "the group id or root address is NULL");
    }
    while (isspace((unsigned char)*text)) {
        text++;
    }
    if (strncasecmp(text, ID_PREFIX, ID_PREFIX_LENGTH) == 0 && strchr(text, ':') == NULL) {
        return parse_id(text + ID_PREFIX_LENGTH, address, failure);
    }
    int status = address_parse(text, address, failure);
    if (status == UCOMM_OK && address->listener_id != 0) {
        return FAIL(failure, UCOMM_E_INVALID, "a worker address is neither a group id nor a root address");
    }
    if (status == UCOMM_OK && address->port == 0) {
        return FAIL(failure, UCOMM_E_INVALID, "bad root address \"%s\": the other ranks cannot know port 0",
                    address->text);
    }
    return status;
}
