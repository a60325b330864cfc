// Functions that are posted to the worker. Each runs once, in order, and acts on a connection as a callback may.
#include "peer.h"

enum {
    MAX_POSTS = 64
};

static struct connection *posts[MAX_POSTS];
static uint64_t posted, run;

int posts_pending(void)
{
    return (int)(posted - run);
}

// By now the place may hold another connection, or none.
static void run_post(void *post)
{
    CHECK(!self.in_call && !self.in_callback, "a posted function ran inside a call");
    CHECK(run < posted && post == &posts[run % MAX_POSTS], "a posted function ran twice, or out of turn");
    count(COUNT_POSTS);
    self.in_callback = true;
    act_at_random(posts[run++ % MAX_POSTS]);
    self.in_callback = false;
}

void post_action(struct connection *connection)
{
    for (uint32_t left = 1 + random_up_to(2); left > 0 && posts_pending() < MAX_POSTS; left--) {
        struct connection **post = &posts[posted++ % MAX_POSTS];
        *post = connection;
        CALL(ucomm_worker_post(self.worker, run_post, post));
    }
}
