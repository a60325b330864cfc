// Who gets in at a group's meeting, at a rank's port, and in a shrink.
#include "formats/records.h"
#include "sides.h"

#include <sys/socket.h>

#define RANKS 3
#define GROUP(...) OPTIONS(group, .endpoint = OPTIONS(endpoint, .links = UCOMM_LINK_SOCKET), __VA_ARGS__)

// The ranks are on the server's worker, and the outsider on the client's.
typedef struct scene {
    stepped s;
    char meeting[UCOMM_GROUP_ID_MAX];
    plain_port ports[RANKS];
    ucomm_group *groups[RANKS];
    outcome ends[RANKS];
} scene;

static void scene_open(scene *c, const ucomm_context_options *outsider, const ucomm_context_options *ranks, bool by_id)
{
    sides_prepare(&c->s, &(setup){0}, outsider, ranks);
    if (by_id) {
        assert_ok(ucomm_group_id_create(c->s.server.loop.worker, GROUP(.address = "127.0.0.1:0"), NULL, NULL,
                                        c->meeting, sizeof c->meeting));
    } else {
        plain_port root = plain_bind();
        snprintf(c->meeting, sizeof c->meeting, "%s", root.address);
        close(root.fd);
    }
}

static void join(scene *c, int rank)
{
    c->ports[rank] = plain_bind();
    assert_ok(ucomm_group_join(c->s.server.loop.worker, c->meeting, rank, RANKS,
                               GROUP(.address = c->ports[rank].address), record, fresh(&c->ends[rank]),
                               &c->groups[rank]));
    close(c->ports[rank].fd);
}

static void assert_sum(scene *c, int size)
{
    int64_t sums[RANKS] = {1, 2, 3};
    for (int rank = 0; rank < size; rank++) {
        stepped_await(&c->s, &c->ends[rank], UCOMM_OK);
    }
    for (int rank = 0; rank < size; rank++) {
        assert_ok(ucomm_allreduce(c->groups[rank], &sums[rank], &sums[rank], 1, UCOMM_TYPE_INT64, UCOMM_REDUCE_SUM,
                                  NULL, record, fresh(&c->ends[rank])));
    }
    for (int rank = 0; rank < size; rank++) {
        stepped_await(&c->s, &c->ends[rank], UCOMM_OK);
        assert_int_equal(sums[rank], size * (size + 1) / 2);
    }
}

static void form(scene *c)
{
    for (int rank = 0; rank < RANKS; rank++) {
        join(c, rank);
    }
    assert_sum(c, RANKS);
}

// The outsider claims rank 1 before its owner comes. Had it got in, the rank would be claimed twice.
static void assert_kept_from_meeting(const ucomm_context_options *outsider, const ucomm_context_options *ranks,
                                     const char *facts)
{
    for (int by_id = 0; by_id < 2; by_id++) {
        scene c;
        scene_open(&c, outsider, ranks, by_id);
        join(&c, 0);
        outcome denied;
        ucomm_group *group;
        assert_ok(ucomm_group_join(c.s.client.loop.worker, c.meeting, 1, RANKS, GROUP(.address = "127.0.0.1:0"), record,
                                   fresh(&denied), &group));
        stepped_await(&c.s, &denied, UCOMM_E_DENIED);
        assert_contains(denied.message, facts);
        join(&c, 1);
        join(&c, 2);
        assert_sum(&c, RANKS);
        stepped_close(&c.s);
    }
}

static void only_the_secret_opens_a_meeting(const setup *given)
{
    (void)given;
    assert_kept_from_meeting(NO_SECRET, SECRET, "secured");
    assert_kept_from_meeting(WRONG_SECRET, SECRET, "another secret");
    assert_kept_from_meeting(SECRET, NO_SECRET, "no secret");
}

static void ranks_with_one_name_keep_other_certificates_out(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate ours = CERTIFICATE("job-1.test", NULL, &ca);
    certificate theirs = CERTIFICATE("job-2.test", NULL, &ca);
    assert_kept_from_meeting(WITH(SHOWING(theirs, ca), {"peer-name", "any"}),
                             WITH(SHOWING(ours, ca), {"peer-name", "job-1.test"}), "rejected our certificate");
}

// The certificate names the meeting's host, and not the addresses of the ranks' own ports.
static void a_denial_between_two_ranks_fails_the_join(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate own = CERTIFICATE("own", "DNS:localhost", &ca);
    scene c;
    scene_open(&c, NO_SECRET, WITH(SHOWING(own, ca)), false);
    memmove(c.meeting, strchr(c.meeting, ':'), sizeof ":65535");
    for (int rank = 0; rank < RANKS; rank++) {
        join(&c, rank);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        stepped_await(&c.s, &c.ends[rank], UCOMM_E_DENIED);
        assert_contains(c.ends[rank].message, "lacks the address & peer-name");
    }
    stepped_close(&c.s);
}

// Returns all that comes before the hang-up.
static bytes call_in_clear(scene *c, int rank, bytes said)
{
    int fd = plain_connect(c->ports[rank].number);
    bytes heard = {scratch_allocate(RECORD_MAX), 0};
    assert_int_equal(send(fd, said.data, said.length, 0), said.length);
    ssize_t count;
    stepped_await_true(&c->s, (count = recv(fd, heard.data, RECORD_MAX, MSG_DONTWAIT)) >= 0);
    heard.length = (size_t)count;
    stepped_await_true(&c->s, recv(fd, &(char){0}, 1, MSG_DONTWAIT) == 0);
    close(fd);
    return heard;
}

static void only_the_secret_opens_a_ranks_port(const setup *given)
{
    (void)given;
    scene c;
    scene_open(&c, WRONG_SECRET, SECRET, true);
    form(&c);
    forget_notes();
    assert_record("denial", call_in_clear(&c, 1, record_bytes("connect_as_0")));
    assert_record("denial", call_in_clear(&c, 1, record_bytes("prepare_of_0")));
    outcome denied;
    start_connect(&c.s.client, c.ports[1].address, NULL, &denied);
    stepped_await(&c.s, &denied, UCOMM_E_DENIED);
    assert_int_equal(worker_counters_of(c.s.server.loop.worker).connections_denied, 3);
    assert_sum(&c, RANKS);
    stepped_close(&c.s);
}

static void replace_with_impostor(scene *c, int rank)
{
    assert_ok(ucomm_group_destroy(c->groups[rank], NULL, record, fresh(&c->ends[rank])));
    stepped_await(&c->s, &c->ends[rank], UCOMM_OK);
    stepped_turn(&c->s);
    pair_bind(&c->s.client, c->ports[rank].address, NULL);
}

// The forged note says that rank 0 has gone on alone.
static void a_shrink_neither_believes_nor_tells_an_outsider(const setup *given)
{
    (void)given;
    scene c;
    scene_open(&c, WRONG_SECRET, SECRET, true);
    form(&c);
    assert_int_equal(call_in_clear(&c, 1, record_bytes("note")).length, 0);
    replace_with_impostor(&c, 2);
    for (int rank = 0; rank < 2; rank++) {
        assert_ok(ucomm_group_shrink(c.groups[rank], GROUP(.timeout_ms = 1500), record, fresh(&c.ends[rank]),
                                     &c.groups[rank]));
    }
    assert_sum(&c, 2);
    assert_int_equal(ucomm_group_size(c.groups[1]), 2);
    assert_int_not_equal(worker_counters_of(c.s.client.loop.worker).connections_denied, 0);
    assert_int_equal(worker_counters_of(c.s.client.loop.worker).endpoints, 0);
    stepped_close(&c.s);
}

static void a_shrink_that_is_denied_its_majority_says_so(const setup *given)
{
    (void)given;
    scene c;
    scene_open(&c, WRONG_SECRET, SECRET, true);
    form(&c);
    replace_with_impostor(&c, 1);
    replace_with_impostor(&c, 2);
    assert_ok(ucomm_group_shrink(c.groups[0], GROUP(.timeout_ms = 1000), record, fresh(&c.ends[0]), &c.groups[0]));
    stepped_await(&c.s, &c.ends[0], UCOMM_E_DENIED);
    assert_contains(c.ends[0].message, "port of rank & another secret");
    stepped_close(&c.s);
}

static void only_the_secret_lets_a_newcomer_in(const setup *given)
{
    (void)given;
    scene c;
    char id[UCOMM_GROUP_ID_MAX];
    ucomm_group *newcomer;
    outcome joined;
    scene_open(&c, WRONG_SECRET, SECRET, false);
    form(&c);
    assert_ok(ucomm_group_id(c.groups[1], id, sizeof id));
    assert_ok(ucomm_group_listen(c.groups[0], c.meeting));
    for (int by_id = 0; by_id < 2; by_id++) {
        assert_ok(ucomm_group_join(c.s.client.loop.worker, by_id ? id : c.meeting, UCOMM_ANY_RANK, 0, GROUP(), record,
                                   fresh(&joined), &newcomer));
        stepped_await(&c.s, &joined, UCOMM_E_DENIED);
    }
    assert_ok(
        ucomm_group_join(c.s.server.loop.worker, id, UCOMM_ANY_RANK, 0, GROUP(), record, fresh(&joined), &newcomer));
    for (int rank = 0; rank < RANKS; rank++) {
        assert_ok(ucomm_group_grow(c.groups[rank], RANKS + 1, 9, NULL, record, fresh(&c.ends[rank]), &c.groups[rank]));
    }
    stepped_await(&c.s, &joined, UCOMM_OK);
    assert_int_equal(ucomm_group_size(newcomer), RANKS + 1);
    stepped_close(&c.s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(only_the_secret_opens_a_meeting, ONCE),
        TEST(ranks_with_one_name_keep_other_certificates_out, ONCE),
        TEST(a_denial_between_two_ranks_fails_the_join, ONCE),
        TEST(only_the_secret_opens_a_ranks_port, ONCE),
        TEST(only_the_secret_lets_a_newcomer_in, ONCE),
        TEST(a_shrink_neither_believes_nor_tells_an_outsider, ONCE),
        TEST(a_shrink_that_is_denied_its_majority_says_so, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
