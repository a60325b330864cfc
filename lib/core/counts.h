/* The running totals behind ucomm_counters. */
#ifndef UCOMM_CORE_COUNTS_H
#define UCOMM_CORE_COUNTS_H

#include "ucomm/inspect.h"

/* Of operations that did not succeed. */
struct error_counts {
    uint64_t timed_out;
    uint64_t canceled;
    uint64_t failed;
};

/* A session keeps its running totals in a ucomm_counters. The other fields are filled in when the user asks. */
static inline void traffic_add(ucomm_counters *sum, const ucomm_counters *part)
{
    sum->messages_sent += part->messages_sent;
    sum->messages_received += part->messages_received;
    sum->bytes_sent += part->bytes_sent;
    sum->bytes_received += part->bytes_received;
    sum->bytes_staged += part->bytes_staged;
    sum->bytes_direct += part->bytes_direct;
    sum->connections_lost += part->connections_lost;
    sum->bytes_put += part->bytes_put;
    sum->bytes_got += part->bytes_got;
    sum->registrations += part->registrations;
    sum->bytes_fallback += part->bytes_fallback;
    sum->link_fallbacks += part->link_fallbacks;
    sum->connections_accepted += part->connections_accepted;
    sum->atomics += part->atomics;
    sum->bytes_served_in += part->bytes_served_in;
    sum->bytes_served_out += part->bytes_served_out;
}

#endif
