// All the ranks of a group on one worker, for tests that need to choose the order in which things happen.
#ifndef TEST_GROUP_PARTY_H
#define TEST_GROUP_PARTY_H

#include "support/support.h"

#define PARTY_MAX 17

#define LOOPBACK "127.0.0.1:0"
#define GROUP_OPTIONS(...) OPTIONS(group, .address = LOOPBACK, __VA_ARGS__)

// It must not move between party_prepare() and party_close().
typedef struct party {
    test_loop loop;
    ucomm_endpoint_options endpoint;
    char id[UCOMM_GROUP_ID_MAX];
    outcome met;
    int size;
    ucomm_worker *workers[PARTY_MAX]; // Each is NULL, for the loop's own, until party_spread().
    ucomm_group *groups[PARTY_MAX];
    outcome ends[PARTY_MAX]; // Of each rank's latest call.
} party;

// Opens the loop and makes an id.
void party_prepare(party *p, const setup *given, int size);

// Puts the ranks on hosts, by a letter for each. Every host gets a worker on the loop, which needs DRIVER_LIBEV.
void party_spread(party *p, const char *layout);

// Makes another id, for which the ranks have yet to come.
void party_make_id(party *p, uint32_t timeout_ms);

// Starts the join of groups[index].
void party_join(party *p, int index, int rank, int size, uint32_t timeout_ms);

// party_prepare(), and then all join.
void party_open(party *p, const setup *given, int size);

// Has all join the id, in place of the groups that the party has.
void party_form(party *p);

// Destroys the groups that are not NULL, and expects success.
void party_disband(party *p);

// Destroys the workers.
void party_close(party *p);

// On every rank but `absent`, which may be UCOMM_NO_RANK.
void start_barriers(party *p, int absent, const ucomm_op_options *options);

// Starts an allreduce on each of the groups, and asserts that all get the right sum.
void assert_working(test_loop *loop, ucomm_group *const *groups, int count);

// As await(), and the result names the culprit, as a number and in its message.
void check_blamed(place at, test_loop *loop, const outcome *result, int status, int culprit);
#define await_blame(loop, result, status, culprit) check_blamed(HERE, loop, result, status, culprit)

#define EACH_RANK(p, rank) for (int(rank) = 0; (rank) < (p)->size; (rank)++)

#define await_all(p, status)                                                                                           \
    EACH_RANK (p, each) {                                                                                              \
        await(&(p)->loop, &(p)->ends[each], status);                                                                   \
    }

#endif
