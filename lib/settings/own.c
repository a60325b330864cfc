#include "settings/own.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/list.h"
#include "base/quantity.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct value_kind {
    const char *description;
    bool (*read)(const char *text, uint64_t *value);
    void (*write)(uint64_t value, char *text);
    uint64_t unit; /* the field's unit, in units of `read`; 0 if errors state no range */
};

static bool read_truth(const char *text, uint64_t *value)
{
    bool truth;
    bool is_read = quantity_read_truth(text, &truth);
    *value = truth;
    return is_read;
}

static void write_truth(uint64_t value, char *text)
{
    snprintf(text, QUANTITY_TEXT_MAX, "%s", value != 0 ? "true" : "false");
}

static void write_count(uint64_t value, char *text)
{
    snprintf(text, QUANTITY_TEXT_MAX, "%" PRIu64, value);
}

/* In the order of their UCOMM_LINK_* bits. */
static const char *const link_spellings[] = {"shared-memory,shared_memory,shm,sm", "rdma", "tcp", "socket"};

static bool read_links(const char *text, uint64_t *links)
{
    char list[UCX_VALUE_MAX];
    bool is_negated = text[0] == '^';
    snprintf(list, sizeof list, "%s", text + is_negated);
    text_drop_empty_items(list);
    *links = 0;
    char *rest = list;
    for (const char *name = strsep(&rest, ","); name != NULL; name = strsep(&rest, ",")) {
        size_t bit = 0;
        while (bit < COUNT_OF(link_spellings) && !text_is_among(name, link_spellings[bit])) {
            bit++;
        }
        if (bit == COUNT_OF(link_spellings)) {
            return false;
        }
        *links |= 1U << bit;
    }
    *links ^= is_negated ? ALL_LINKS : 0;
    return true;
}

static void write_links(uint64_t links, char *text)
{
    text[0] = '\0';
    for (size_t bit = 0; bit < COUNT_OF(link_spellings); bit++) {
        if ((links & 1U << bit) != 0) {
            text_add_item(text, QUANTITY_TEXT_MAX, ",", "%.*s", (int)strcspn(link_spellings[bit], ","),
                          link_spellings[bit]);
        }
    }
}

/* Python prints an unset value as "None", and UCX would take that for a device's name and use no network at all. */
static int read_net_devices(char value[UCX_VALUE_MAX], struct failure *failure)
{
    text_close_up(value);
    text_drop_empty_items(value);
    if (text_is_among(value, "none,null,true,false")) {
        return FAIL(failure, UCOMM_E_INVALID, "a list such as mlx5_0:1,eth0, or \"nearest\", or \"auto\"");
    }
    if (text_is_among(value, NET_DEVICES_WORDS)) {
        snprintf(value, UCX_VALUE_MAX, "%s", text_is_among(value, "nearest") ? "nearest" : "auto");
    }
    return UCOMM_OK;
}

static int read_any_text(char value[UCX_VALUE_MAX], struct failure *failure)
{
    (void)failure;
    if (text_is_among(value, ",auto")) {
        snprintf(value, UCX_VALUE_MAX, "auto");
    }
    return UCOMM_OK;
}

static const struct value_kind truth = {"true or false", read_truth, write_truth, 0};
static const struct value_kind link_list = {"some of shared-memory, rdma, tcp and socket, with commas between",
                                            read_links, write_links, 0};
static const struct value_kind count = {"a whole number", quantity_read_count, write_count, 1};
static const struct value_kind size = {"a size", quantity_read_size, quantity_write_size, 1};
static const struct value_kind time_ms = {"a time with its unit", quantity_read_time, quantity_write_time, MILLISECOND};
static const struct value_kind time_us = {"a time with its unit", quantity_read_time, quantity_write_time, MICROSECOND};

#define FIELD(name) offsetof(struct own_settings, name)
#define LONGEST_MS (1000 * UINT64_C(3600000)) /* in whole hours, and within 32 bits */
#define LONGEST_SPIN_US (30 * UINT64_C(60000000))
#define LARGEST (UINT64_C(1) << 62)
#define OR_NONE .words = {{"none", UCOMM_TIMEOUT_NONE}}

const struct own_key own_keys[] = {
    {"links", "all", &link_list, FIELD(links), .least = 1, .most = ALL_LINKS, .words = {{"all", ALL_LINKS}}},
    {"max-ucx-links", "auto", &count, FIELD(max_ucx_links), .most = UINT32_MAX, .words = {{"auto", SETTING_UNSET}}},
    {"spin", "50us", &time_us, FIELD(spin_us), .least = 1, .most = LONGEST_SPIN_US,
     .words = {{"none", 0}, {"forever", SETTING_SPIN_FOREVER}}},
    {"memory-limit", "auto", &size, FIELD(memory_limit), .least = MIB, .most = LARGEST, .words = {{"auto", 0}}},
    {"unclaimed-limit", "4M", &size, FIELD(unclaimed_limit), .least = 1, .most = LARGEST},
    {"max-length", "none", &size, FIELD(max_length), .least = 1, .most = LARGEST, .words = {{"none", PTRDIFF_MAX}}},
    {"max-frames", "1048576", &count, FIELD(max_frames), .least = 1, .most = UCOMM_BUFFERS_MAX},
    {"max-connections", "none", &count, FIELD(max_connections), .least = 1, .most = UINT32_MAX, .words = {{"none", 0}}},
    {"connect-timeout", "10s", &time_ms, FIELD(connect_timeout_ms), .least = 1, .most = LONGEST_MS, OR_NONE},
    {"handshake-timeout", "10s", &time_ms, FIELD(handshake_timeout_ms), .least = 1, .most = LONGEST_MS, OR_NONE},
    {"link-timeout", "3s", &time_ms, FIELD(link_timeout_ms), .least = 1, .most = LONGEST_MS, OR_NONE},
    {"close-timeout", "10s", &time_ms, FIELD(close_timeout_ms), .least = 1, .most = LONGEST_MS, OR_NONE},
    {"partition-timeout", "30s", &time_ms, FIELD(partition_timeout_ms), .least = PARTITION_TIMEOUT_MIN_MS,
     .most = LONGEST_MS, OR_NONE},
    {"heartbeat-timeout", "none", &time_ms, FIELD(heartbeat_timeout_ms), .least = HEARTBEAT_TIMEOUT_MIN_MS,
     .most = LONGEST_MS, .words = {{"none", 0}}},
    {"secret", "none", .is_of_security = true},
    {"secret-file", "none", .is_of_security = true},
    {"certificate-file", "none", .is_of_security = true},
    {"key-file", "none", .is_of_security = true},
    {"ca-file", "none", .is_of_security = true},
    {"peer-name", "auto", .is_of_security = true},
    {"trusted-fabric", "false", &truth, FIELD(trusted_fabric), .most = 1},
    {"job", "auto", .read_text = read_any_text},
    {"host-id", "auto", .read_text = read_any_text},
    {"root-address", "auto", .read_text = read_any_text},
    {"strict-buffers", "false", &truth, FIELD(strict_buffers), .most = 1},
    {"ipc-cache-size", "16G", &size, FIELD(ipc_cache_size), .least = 1, .most = LARGEST},
    {"device", "none", &count, FIELD(device), .most = INT32_MAX, .words = {{"none", SETTING_UNSET}}},

    {"tcp", "auto", &truth, FIELD(tcp), .most = 1, .words = {{"auto", SETTING_UNSET}}},
    {"nvlink", "auto", &truth, FIELD(nvlink), .most = 1, .words = {{"auto", SETTING_UNSET}}},
    {"infiniband", "auto", &truth, FIELD(infiniband), .most = 1, .words = {{"auto", SETTING_UNSET}}},
    {"rdmacm", "false", &truth, FIELD(rdmacm), .most = 1},
    {"cuda-copy", "false", &truth, FIELD(cuda_copy), .most = 1},
    {"net-devices", "auto", .read_text = read_net_devices},
    {"create-cuda-context", "false", &truth, FIELD(create_cuda_context), .most = 1},
    {"reuse-endpoints", "false", &truth, FIELD(reuse_endpoints), .most = 1},
    {"pool-size", "none", &size, FIELD(pool_size), .least = 1, .most = LARGEST, .words = {{"none", 0}}},
    {.name = NULL},
};

static uint64_t unit_of(const struct own_key *key)
{
    return key->kind->unit != 0 ? key->kind->unit : 1;
}

static const struct word *end_of_words(const struct own_key *key)
{
    return key->words + (key->words[0].text != NULL) + (key->words[1].text != NULL);
}

static bool read_value(const struct own_key *key, const char *text, uint64_t *value)
{
    bool has_zero_word = false;
    for (const struct word *word = key->words; word < end_of_words(key); word++) {
        has_zero_word |= word->value == 0;
        if (text_is_among(text, word->text)) {
            *value = word->value;
            return true;
        }
    }
    if (!key->kind->read(text, value)) {
        return false;
    }
    *value = *value / unit_of(key) + (*value % unit_of(key) != 0);
    return (*value >= key->least && *value <= key->most) || (*value == 0 && has_zero_word);
}

static void write_value(const struct own_key *key, uint64_t value, char *text)
{
    for (const struct word *word = key->words; word < end_of_words(key); word++) {
        if (word->value == value) {
            snprintf(text, QUANTITY_TEXT_MAX, "%s", word->text);
            return;
        }
    }
    key->kind->write(value * unit_of(key), text);
}

static int say_what_is_expected(const struct own_key *key, struct failure *failure)
{
    failure_record(failure, UCOMM_E_INVALID, "%s", key->kind->description);
    if (key->kind->unit != 0) {
        char least[QUANTITY_TEXT_MAX];
        char most[QUANTITY_TEXT_MAX];
        write_value(key, key->least, least);
        write_value(key, key->most, most);
        text_add_item(failure->cause, sizeof failure->cause, ", ", "from %s to %s", least, most);
    }
    for (const struct word *word = key->words; word < end_of_words(key); word++) {
        text_add_item(failure->cause, sizeof failure->cause, ", ", "or \"%s\"", word->text);
    }
    return UCOMM_E_INVALID;
}

int own_key_read(const struct own_key *key, char value[UCX_VALUE_MAX], struct own_settings *own,
                 struct failure *failure)
{
    uint64_t number;
    if (key->read_text != NULL) {
        return key->read_text(value, failure);
    }
    text_close_up(value);
    if (!read_value(key, value, &number)) {
        return say_what_is_expected(key, failure);
    }
    memcpy((char *)own + key->offset, &number, sizeof number);
    write_value(key, number, value);
    return UCOMM_OK;
}
