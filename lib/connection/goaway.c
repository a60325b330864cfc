#include "connection/goaway.h"

#include <stdio.h>
#include <stdlib.h>

/* In the frame's word, above the code. */
#define ASKS_FOR_DRAIN (UINT64_C(1) << 32)

void goaway_init(struct goaway *goaway, const ucomm_close_options *options, bool asks_for_drain)
{
    goaway->asks_for_drain = asks_for_drain;
    goaway->code = options->code;
    snprintf(goaway->reason, sizeof goaway->reason, "%.*s", WIRE_STATUS_TEXT_MAX,
             options->reason != NULL ? options->reason : "");
}

struct wire_frame goaway_encode(const struct goaway *goaway, uint16_t route)
{
    return (struct wire_frame){.type = WIRE_GOAWAY,
                               .route = route,
                               .length = (uint32_t)strlen(goaway->reason),
                               .word = (goaway->asks_for_drain ? ASKS_FOR_DRAIN : 0) | (uint32_t)goaway->code,
                               .payload = (const uint8_t *)goaway->reason};
}

void goaway_take(struct peers_goaway *goaway, const struct wire_frame *frame)
{
    char reason[CAUSE_MAX];
    text_copy_printable(reason, sizeof reason, frame->payload, smaller(frame->length, WIRE_STATUS_TEXT_MAX));
    free(goaway->reason);
    goaway->reason = reason[0] != '\0' ? strdup(reason) : NULL;
    goaway->code = (int32_t)(uint32_t)frame->word;
    goaway->asks_for_drain |= (frame->word & ASKS_FOR_DRAIN) != 0;
}
