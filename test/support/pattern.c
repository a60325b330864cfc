#include "pattern.h"

#include <string.h>

// SplitMix64.
uint64_t random_next(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
}

size_t random_below(uint64_t *state, size_t bound)
{
    return random_next(state) % bound;
}

void pattern_fill(void *buffer, size_t length, uint64_t seed)
{
    char *next = buffer;
    uint64_t word = random_next(&seed);
    for (; length >= sizeof word; next += sizeof word, length -= sizeof word, word = random_next(&seed)) {
        memcpy(next, &word, sizeof word);
    }
    if (length > 0) {
        memcpy(next, &word, length);
    }
}

void *pattern_new(size_t length, uint64_t seed)
{
    void *buffer = allocate(length);
    pattern_fill(buffer, length, seed);
    return buffer;
}

bool pattern_matches(const void *buffer, size_t length, uint64_t seed)
{
    const char *next = buffer;
    uint64_t word = random_next(&seed);
    for (; length >= sizeof word; next += sizeof word, length -= sizeof word, word = random_next(&seed)) {
        uint64_t found;
        memcpy(&found, next, sizeof found);
        if (found != word) {
            return false;
        }
    }
    return length == 0 || memcmp(next, &word, length) == 0;
}
