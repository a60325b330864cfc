#include "group/protocol.h"

#include "base/clock.h"

#include <sys/random.h>
#include <unistd.h>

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

struct wire_frame fault_encode(const struct fault *fault)
{
    return (struct wire_frame){.type = GROUP_FAULT,
                               .word = (uint64_t)(fault->culprit + 1) << 32 | (uint32_t)-fault->failure.status,
                               .length = (uint32_t)strlen(fault->failure.cause),
                               .payload = (const uint8_t *)fault->failure.cause};
}

bool fault_decode(const struct wire_frame *frame, int size, struct fault *fault)
{
    uint64_t culprit_plus_one = frame->word >> 32;
    uint32_t negated_status = (uint32_t)frame->word;
    if (frame->type != GROUP_FAULT || culprit_plus_one > (uint64_t)size || negated_status == 0 ||
        negated_status > INT16_MAX) {
        return false;
    }
    fault->culprit = (int)culprit_plus_one - 1;
    fault->failure.status = -(int)negated_status;
    text_copy_printable(fault->failure.cause, sizeof fault->failure.cause, frame->payload, frame->length);
    return true;
}
