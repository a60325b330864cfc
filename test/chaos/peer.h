// A peer: one process with one worker, which listens, connects and acts at random.
//
// To add a kind of operation, write a file like messages.c: a function that starts it with operation_begin() and
// CALL(), and an operation_kind that judges its result. Then give it a row in the table in actions.c. Deadlines,
// cancels, the count of callbacks and the guarding of its buffer come with operation_begin().
#ifndef TEST_CHAOS_PEER_H
#define TEST_CHAOS_PEER_H

#include <ucomm.h>

#include "board.h"
#include "buffer.h"

enum {
    RECENT_OPERATIONS = 8
};

struct connection {
    ucomm_endpoint *endpoint; // NULL while this place is free.
    struct ledger *ledger;    // NULL on a server until the greeting is in.
    struct side *mine, *theirs;
    int64_t end_ms;
    int expected_link; // 0 if a fallback would be no surprise.
    bool reckless;     // Its operations have deadlines, which may break it.
    bool draining, closing;
    int pending;
    uint32_t taken;                              // How many messages it has received.
    struct operation *recent[RECENT_OPERATIONS]; // Some may have ended.
};

struct operation;

struct operation_kind {
    const char *name;
    // Judges the result. Returns whether it explains a status of UCOMM_E_CANCELED or UCOMM_E_TIMEOUT.
    bool (*ended)(struct operation *operation, const ucomm_result *result);
    bool cancel_breaks; // Canceling it breaks the connection.
};

struct operation {
    const struct operation_kind *kind; // NULL once it has ended.
    struct connection *connection;
    ucomm_op_id id;
    int64_t start_ms;
    uint32_t timeout_ms;
    uint32_t entry; // Its place in the ledger.
    uint64_t flags;
    bool canceled;
    struct buffer buffer;
};

struct peer {
    int index;
    ucomm_worker *worker;
    bool in_call, in_callback, destroying;
};

extern struct peer self;

// peer.c
_Noreturn void peer_main(int index, uint64_t seed);

// operation.c
struct operation *operation_begin(struct connection *connection, const struct operation_kind *kind,
                                  uint32_t timeout_ms);
void operation_ended(const ucomm_result *result, void *arg); // The callback of every operation, which is its argument.
void operation_cancel_recent(struct connection *connection);
void operations_check_deadlines(void);
bool operations_have_room(void);
void call_returned(int status, const char *call);

// Makes a call that must succeed, and must run no callback.
#define CALL(call) (self.in_call = true, call_returned(call, #call))

// connection.c
enum {
    CAPPED_PEER = PEERS - 1 // It has few UCX links, so most of its connections fall back.
};
ucomm_endpoint_options random_endpoint_options(void);
void connection_accept(ucomm_endpoint *endpoint, void *unused);
void connection_join(struct connection *connection, uint64_t serial);
void connection_close_at_random(struct connection *connection);
void connection_note_trouble(struct connection *connection, int status, const char *text);
void connections_open_one(void);
int connections_tick(void);    // Returns how many are open.
void connections_forget(void); // After their worker is destroyed.

// messages.c
void greeting_send(struct connection *connection);
void greeting_receive(struct connection *connection);
void message_send(struct connection *connection);
void message_send_burst(struct connection *connection);
void message_receive(struct connection *connection);
void message_receive_burst(struct connection *connection);
void messages_drain(struct connection *connection);

// actions.c
void act_at_random(struct connection *connection);

#endif
