#include "records.h"

#include <ctype.h>

#define NAME_MAX_LENGTH 32

typedef struct variable {
    char name[NAME_MAX_LENGTH];
    uint8_t data[RECORD_MAX];
} variable;

static variable variables[32];
static size_t variable_count;

static variable *find_variable(const char *name)
{
    for (size_t i = 0; i < variable_count; i++) {
        if (strcmp(variables[i].name, name) == 0) {
            return &variables[i];
        }
    }
    return NULL;
}

void note(const char *name, const void *data, size_t length)
{
    variable *slot = find_variable(name);
    if (slot == NULL) {
        assert_true(variable_count < COUNT(variables));
        slot = &variables[variable_count++];
        snprintf(slot->name, sizeof slot->name, "%s", name);
    }
    memcpy(slot->data, data, length);
}

const uint8_t *noted(const char *name)
{
    const variable *found = find_variable(name);
    if (found == NULL) {
        fail_at(HERE, "nothing was noted as %s", name);
    }
    return found->data;
}

void forget_notes(void)
{
    variable_count = 0;
}

static const char *find_record(const char *name)
{
    static char text[64 * KIB];
    if (text[0] == '\0') {
        FILE *file = fopen(RECORDS_FILE, "re");
        assert_non_null(file);
        assert_between(fread(text, 1, sizeof text, file), 1, sizeof text - 1);
        fclose(file);
    }
    char label[NAME_MAX_LENGTH];
    snprintf(label, sizeof label, "\n%s:", name);
    const char *found = strstr(text, label);
    if (found == NULL) {
        fail_at(HERE, "there is no record %s", name);
    }
    return found + strlen(label);
}

static const char *read_bytes(const char *text, bytes *to)
{
    if (*text == '\'') {
        size_t length = strcspn(text + 1, "'");
        memcpy(to->data + to->length, text + 1, length);
        to->length += length;
        return text + length + 2;
    }
    for (; isxdigit(text[0]) && isxdigit(text[1]); text += 2) {
        to->data[to->length++] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    assert_true(*text == '\0' || isspace(*text));
    return text;
}

// With `actual`, its varying bytes are noted first. *sample is where a sample starts, or SIZE_MAX.
static bytes expand(const char *record_name, const bytes *actual, size_t *sample)
{
    bytes result = {scratch_allocate(RECORD_MAX), 0};
    *sample = SIZE_MAX;
    for (const char *text = find_record(record_name); text[0] != '\n' || text[1] == ' ';) {
        char name[NAME_MAX_LENGTH] = "";
        size_t start = result.length;
        size_t name_length = strcspn(text, "=' \n");
        if (isspace(*text) || *text == '|') {
            *sample = *text++ == '|' ? start : *sample;
            continue;
        }
        if (text[name_length] == '=') {
            snprintf(name, sizeof name, "%.*s", (int)name_length, text);
            text += name_length + 1;
        }
        text = read_bytes(text, &result);
        if (name[0] != '\0' && actual != NULL && result.length <= actual->length) {
            note(name, actual->data + start, result.length - start);
        }
        if (find_variable(name) != NULL) {
            memcpy(result.data + start, noted(name), result.length - start);
        }
    }
    return result;
}

bytes record_bytes(const char *name)
{
    size_t sample;
    return expand(name, NULL, &sample);
}

static const char *spelled(bytes some)
{
    char *text = scratch_allocate(2 * RECORD_MAX + 1);
    for (size_t i = 0; i < some.length && i < RECORD_MAX; i++) {
        snprintf(text + 2 * i, 3, "%02x", some.data[i]);
    }
    return text;
}

void assert_record(const char *name, bytes actual)
{
    size_t sample;
    bytes expected = expand(name, &actual, &sample);
    if (sample <= actual.length) {
        memcpy(expected.data + 4, actual.data + 4, 4); // The frame's length.
        expected.length = actual.length = sample;
    }
    if (actual.length != expected.length || memcmp(actual.data, expected.data, actual.length) != 0) {
        fail_at(HERE, "%s is\n%s, but the library wrote\n%s", name, spelled(expected), spelled(actual));
    }
}

uint64_t checksum_of(bytes some)
{
    uint64_t sum = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < some.length; i++) {
        sum = (sum ^ some.data[i]) * UINT64_C(0x100000001b3);
    }
    return sum;
}

void assert_checksum(bytes stored)
{
    uint64_t sum = checksum_of((bytes){stored.data, stored.length - 8});
    for (size_t i = 0; i < 8; i++) {
        assert_int_equal(stored.data[stored.length - 8 + i], (uint8_t)(sum >> 8 * i));
    }
}

bytes address_bytes(const char *text)
{
    bytes result = {scratch_allocate(RECORD_MAX), 0};
    read_bytes(strrchr(text, '-') + 1, &result);
    return result;
}
