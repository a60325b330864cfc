// The frames of a group of two, and the bytes of worker addresses and group ids.
#include "recorded_peer.h"

#include <sys/socket.h>

#define GROUP_OPTIONS                                                                                                  \
    OPTIONS(group, .address = "127.0.0.1:0", .flags = UCOMM_GROUP_NO_NCCL, .endpoint = &recorded_setup()->endpoint)
#define ADDRESS_LENGTH 88
#define EAGER_BYTES (32 * KIB)

// The library is rank 0. The peer has one port, for the meeting and for rank 1.
typedef struct duo {
    pair pair;
    plain_port port;
    ucomm_group *group;
    outcome joined;
    wire wire;
} duo;

// Returns its port, and notes its listener's id.
static uint16_t check_address(const char *text, const char *prefix)
{
    assert_memory_equal(text, prefix, strlen(prefix));
    bytes address = address_bytes(text);
    assert_record("loopback_address", address);
    assert_checksum(address);
    return (uint16_t)(address.data[2] | address.data[3] << 8);
}

// Returns the bootstrap socket to the meeting.
static wire come_to_meeting(duo *d)
{
    forget_notes();
    char id[UCOMM_GROUP_ID_MAX] = "group-";
    char *address = id + strlen(id);
    pair_prepare(&d->pair, recorded_setup());
    d->port = plain_bind();
    pair_bind(&d->pair, d->port.address, NULL);
    assert_ok(ucomm_listener_worker_address(d->pair.listener, address, UCOMM_WORKER_ADDRESS_MAX));
    assert_ok(ucomm_listener_close(d->pair.listener));
    d->pair.listener = NULL;
    assert_int_equal(check_address(address, "ucomm-"), d->port.number);
    assert_int_equal(listen(d->port.fd, 4), 0);
    note("address_1", address, ADDRESS_LENGTH);

    assert_ok(ucomm_group_join(d->pair.loop.worker, id, 0, 2, GROUP_OPTIONS, INTO(&d->joined), &d->group));
    wire bootstrap = wire_accept(&d->pair, d->port.fd);
    hear(bootstrap, "join_as_0");
    assert_memory_equal(noted("listener"), address_bytes(id).data + 4, 8);
    say(bootstrap, "welcome");
    return bootstrap;
}

static void duo_open(duo *d)
{
    wire bootstrap = come_to_meeting(d);
    say(bootstrap, "admission_of_0");
    close(bootstrap.fd);
    d->wire = wire_accept(&d->pair, d->port.fd);
    hear(d->wire, "connect_as_0");
    say(d->wire, "welcome");
    greet_as_listener(d->wire);
    hear(d->wire, "info_of_0");
    say(d->wire, "info_of_1");
    hear(d->wire, "last_of_forming");
    say(d->wire, "last_of_forming");
    await(&d->pair.loop, &d->joined, UCOMM_OK);
}

static void duo_close(duo *d)
{
    wire_close(d->wire);
    close(d->port.fd);
}

static uint16_t create_id(pair *p, outcome *met)
{
    char id[UCOMM_GROUP_ID_MAX];
    forget_notes();
    pair_prepare(p, recorded_setup());
    assert_ok(ucomm_group_id_create(p->loop.worker, GROUP_OPTIONS, INTO(met), id, sizeof id));
    return check_address(id, "group-ucomm-");
}

static void the_library_hosts_a_meeting(const setup *given)
{
    (void)given;
    for (int is_claimed_twice = 0; is_claimed_twice <= 1; is_claimed_twice++) {
        pair p;
        outcome met;
        uint16_t port = create_id(&p, &met);
        char address_0[ADDRESS_LENGTH] = "the first";
        char address_1[ADDRESS_LENGTH] = "the second";
        note("address_0", address_0, ADDRESS_LENGTH);
        note("address_1", address_1, ADDRESS_LENGTH);
        wire first = wire_dial(&p, port);
        say(first, "join_as_0");
        hear(first, "welcome");
        wire second = wire_dial(&p, port);
        say(second, is_claimed_twice ? "join_as_0" : "join_as_1");
        hear(first, is_claimed_twice ? "rank_0_is_at_fault" : "admission_of_0");
        assert_string_equal((const char *)noted("address_0"), address_0);
        assert_string_equal((const char *)noted("address_1"), address_1);
        await(&p.loop, &met, is_claimed_twice ? UCOMM_E_INVALID : UCOMM_OK);
        close(second.fd);
        wire_close(first);
    }
}

static void a_greeting_of_another_version_is_refused_and_the_meeting_goes_on(const setup *given)
{
    (void)given;
    pair p;
    outcome met;
    uint16_t port = create_id(&p, &met);
    bytes greeting = record_bytes("join_as_0");
    greeting.data[16] = 1;
    wire other = wire_dial(&p, port);
    say_bytes(other, greeting);
    assert_contains((char *)hear(other, "refusal_of_version").data + 20,
                    "version 2 of the group protocol, and the caller version 1");
    hear_hangup(other);
    wire w = wire_dial(&p, port);
    say(w, "join_as_0");
    hear(w, "welcome");
    wire_close(w);
}

static void a_meeting_turns_the_library_away(const setup *given)
{
    (void)given;
    duo d;
    d.wire = come_to_meeting(&d);
    say(d.wire, "rank_0_is_at_fault");
    await(&d.pair.loop, &d.joined, UCOMM_E_INVALID);
    assert_int_equal(d.joined.rank, 0);
    assert_contains(d.joined.message, "twice");
    duo_close(&d);
}

static void a_padded_rank_info_is_read(const setup *given)
{
    (void)given;
    const size_t info_size = 21 + ADDRESS_LENGTH;
    const size_t longer = info_size + 8;
    duo d;
    wire bootstrap = come_to_meeting(&d);
    bytes admission = record_bytes("admission_of_0");
    bytes later = {scratch_allocate(RECORD_MAX), 16 + 3 * longer};
    memcpy(later.data, admission.data, 16);
    later.data[4] = (uint8_t)(3 * longer);
    for (size_t info = 0; info < 3; info++) {
        memcpy(later.data + 16 + info * longer, admission.data + 16 + info * info_size, info_size);
    }
    say_bytes(bootstrap, later);
    close(bootstrap.fd);
    d.wire = wire_accept(&d.pair, d.port.fd);
    hear(d.wire, "connect_as_0");
    duo_close(&d);
}

static void the_library_opens_up(const setup *given)
{
    (void)given;
    duo d;
    d.wire = come_to_meeting(&d);
    say(d.wire, "open_up");
    hear(d.wire, "new_info_of_0");
    duo_close(&d);
}

static void a_meeting_has_ranks_open_up_once_one_is_from_elsewhere(const setup *given)
{
    (void)given;
    pair p;
    outcome met;
    uint16_t port = create_id(&p, &met);
    wire first = wire_dial(&p, port);
    say(first, "join_as_0");
    hear(first, "welcome");
    note("by_loopback", "\0", 1);
    note("net", "far away", 8);
    wire second = wire_dial(&p, port);
    say(second, "join_as_1");
    assert_contains((char *)hear(first, "open_up").data + 16, "127.0.0.1:");
    assert_pending(&met);
    char address[ADDRESS_LENGTH] = "the new one";
    note("address_0", address, ADDRESS_LENGTH);
    say(first, "new_info_of_0");
    hear(first, "admission_of_0");
    assert_string_equal((const char *)noted("address_0"), address);
    close(second.fd);
    wire_close(first);
}

static void a_short_collective(const setup *given)
{
    (void)given;
    duo d;
    duo_open(&d);
    int32_t sum = 20;
    outcome summed;
    assert_ok(ucomm_allreduce(d.group, &sum, &sum, 1, UCOMM_TYPE_INT32, UCOMM_REDUCE_SUM, NULL, INTO(&summed)));
    hear(d.wire, "sum_of_0");
    say(d.wire, "ask");
    hear(d.wire, "ask");
    hear(d.wire, "suspect_1");
    say(d.wire, "suspect_1");
    say(d.wire, "sum_of_1");
    await(&d.pair.loop, &summed, UCOMM_OK);
    assert_int_equal(sum, 42);
    duo_close(&d);
}

static void a_long_collective(const setup *given)
{
    (void)given;
    duo d;
    duo_open(&d);
    uint8_t *output = scratch_allocate(2 * (EAGER_BYTES + 1));
    uint8_t *input = scratch_pattern(EAGER_BYTES + 1, 1);
    input[EAGER_BYTES] = '!';
    outcome gathered;
    assert_ok(ucomm_allgather(d.group, input, output, EAGER_BYTES + 1, UCOMM_TYPE_UINT8, NULL, INTO(&gathered)));
    hear(d.wire, "ready");
    bytes first = hear(d.wire, "first_part");
    assert_int_equal(first.length, 16 + EAGER_BYTES);
    say(d.wire, "ready");
    hear(d.wire, "last_part");
    say_bytes(d.wire, first);
    say(d.wire, "last_part");
    await(&d.pair.loop, &gathered, UCOMM_OK);
    assert_memory_equal(output + EAGER_BYTES + 1, input, EAGER_BYTES + 1);
    duo_close(&d);
}

static void a_rank_leaves_or_is_lost(const setup *given)
{
    (void)given;
    for (int is_lost = 0; is_lost <= 1; is_lost++) {
        duo d;
        duo_open(&d);
        outcome met;
        assert_ok(ucomm_barrier(d.group, NULL, INTO(&met)));
        hear(d.wire, "barrier");
        say(d.wire, is_lost ? "rank_1_is_lost" : "leave");
        await(&d.pair.loop, &met, is_lost ? UCOMM_E_PEER_LOST : UCOMM_E_CLOSED);
        assert_int_equal(met.rank, 1);
        hear(d.wire, is_lost ? "rank_1_is_lost" : "rank_1_has_left");
        assert_ok(ucomm_group_destroy(d.group, NULL, NULL, NULL));
        hear(d.wire, "leave");
        duo_close(&d);
    }
}

static void hear_between_tallies(wire w, const char *record_name)
{
    bytes frame = hear_anything(w);
    for (int count = 0; count < 100 && frame.data[0] == record_bytes("tally_of_1_in_2").data[0]; count++) {
        frame = hear_anything(w);
    }
    assert_record(record_name, frame);
}

static void the_library_follows_in_a_shrink(const setup *given)
{
    (void)given;
    duo d;
    duo_open(&d);
    ucomm_group *smaller;
    outcome shrunk;
    assert_ok(ucomm_group_shrink(d.group, OPTIONS(group, .timeout_ms = 60000), INTO(&shrunk), &smaller));
    wire outbid = wire_accept(&d.pair, d.port.fd);
    wire call = wire_dial(&d.pair, check_address((const char *)noted("address_0"), "ucomm-"));
    note("callee", noted("listener"), 8);
    bytes prepare = record_bytes("prepare_of_0");
    prepare.data[20] = 1; // The rank.
    say_bytes(call, prepare);
    hear(call, "present");
    say(call, "tally_of_1_in_2");
    say(call, "proposal_of_both");
    hear(call, "acceptance");
    say(call, "both_stay");
    wire next = wire_accept(&d.pair, d.port.fd);
    hear(next, "connect_after_shrink");
    close(next.fd);
    close(call.fd);
    close(outbid.fd);
    duo_close(&d);
}

static void the_library_leads_a_shrink(const setup *given)
{
    (void)given;
    for (int is_left_out = 0; is_left_out <= 1; is_left_out++) {
        duo d;
        duo_open(&d);
        ucomm_group *smaller;
        outcome shrunk;
        assert_ok(ucomm_group_shrink(d.group, NULL, INTO(&shrunk), &smaller));
        hear(d.wire, "rank_0_gave_up");
        hear(d.wire, "shrinking");
        wire call = wire_accept(&d.pair, d.port.fd);
        hear(call, "prepare_of_0");
        say(call, is_left_out ? "only_1_stays" : "present");
        if (is_left_out) {
            await(&d.pair.loop, &shrunk, UCOMM_E_REFUSED);
        } else {
            hear_between_tallies(call, "proposal_of_both");
            say(call, "acceptance");
            hear_between_tallies(call, "both_stay");
            wire next = wire_accept(&d.pair, d.port.fd);
            hear(next, "connect_after_shrink");
            close(next.fd);
        }
        close(call.fd);
        duo_close(&d);
    }
}

static void the_library_leads_a_grow(const setup *given)
{
    (void)given;
    duo d;
    duo_open(&d);
    ucomm_group *larger;
    outcome grown;
    assert_ok(ucomm_group_fail(d.group, UCOMM_E_CANCELED, 0, NULL));
    assert_ok(ucomm_group_grow(d.group, 0, 9, NULL, INTO(&grown), &larger));
    wire call = wire_accept(&d.pair, d.port.fd);
    hear(call, "prepare_of_0");
    say(call, "growing_present");
    say(call, "newcomer");
    hear_between_tallies(call, "proposal_of_three");
    hear(call, "tally_of_2_in_2"); // Rank 0 alone is a majority, but a decree with newcomers waits for rank 1.
    close(call.fd);
    duo_close(&d);
}

// Rank 0 has gone on alone. Then the leader of a group that it has never heard of, but of the same generation, calls.
static void a_rank_refuses_the_prepare_of_a_fork(const setup *given)
{
    (void)given;
    duo d;
    duo_open(&d);
    ucomm_group *alone;
    outcome shrunk;
    assert_ok(ucomm_group_shrink(d.group, NULL, INTO(&shrunk), &alone));
    wire call = wire_accept(&d.pair, d.port.fd);
    hear(call, "prepare_of_0");
    say(call, "leave");
    await(&d.pair.loop, &shrunk, UCOMM_OK);
    wire fork = wire_dial(&d.pair, check_address((const char *)noted("address_0"), "ucomm-"));
    note("callee", noted("listener"), 8);
    bytes prepare = record_bytes("prepare_of_0");
    prepare.data[29]++;   // The token.
    prepare.data[56] = 1; // The generation.
    say_bytes(fork, prepare);
    assert_contains((const char *)hear_anything(fork).data + 16, "gone on in another group");
    close(fork.fd);
    close(call.fd);
    duo_close(&d);
}

static void the_ranks_probe_each_other(const setup *given)
{
    (void)given;
    duo d;
    duo_open(&d);
    assert_ok(ucomm_group_fail(d.group, UCOMM_E_TIMEOUT, 1, NULL));
    hear(d.wire, "probe");
    say(d.wire, "alive_and_waiting");
    say(d.wire, "probe");
    hear(d.wire, "alive_and_waiting");
    duo_close(&d);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_library_hosts_a_meeting, ONCE),
        TEST(a_greeting_of_another_version_is_refused_and_the_meeting_goes_on, ONCE),
        TEST(a_meeting_turns_the_library_away, ONCE),
        TEST(a_padded_rank_info_is_read, ONCE),
        TEST(the_library_opens_up, ONCE),
        TEST(a_meeting_has_ranks_open_up_once_one_is_from_elsewhere, ONCE),
        TEST(a_short_collective, ONCE),
        TEST(a_long_collective, ONCE),
        TEST(a_rank_leaves_or_is_lost, ONCE),
        TEST(the_library_leads_a_shrink, ONCE),
        TEST(the_library_follows_in_a_shrink, ONCE),
        TEST(the_library_leads_a_grow, ONCE),
        TEST(a_rank_refuses_the_prepare_of_a_fork, ONCE),
        TEST(the_ranks_probe_each_other, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
