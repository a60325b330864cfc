// A peer: one process with one worker, which listens, connects and acts at random.
//
// To add a kind of operation, write a file like sends.c: a function that starts it with operation_begin() and
// CALL(), and an operation_kind that judges its result. Then give it a row in the table in actions.c. Deadlines,
// cancels, the count of callbacks and the guarding of its layout come with operation_begin().
#ifndef TEST_CHAOS_PEER_H
#define TEST_CHAOS_PEER_H

#include <ucomm.h>

#include "board.h"
#include "layout.h"

enum {
    RECENT_OPERATIONS = 8,
    MAX_CLAIMS = 4,
    MAX_DEBTS = 4
};

#define REFUSAL_REASON "not today"
#define CALL_REFUSAL_REASON "no comment"

struct claim {
    ucomm_result outline; // As it was reported. Its header and frames must stay valid.
    const struct shape *sent;
    _Atomic uint8_t *fate; // On the board.
    uint32_t request;      // Its index, if a handler claimed it.
    bool was_deferred;
};

// A call that has yet to be answered.
struct debt {
    uint32_t request;
    uint64_t call;
};

struct connection {
    ucomm_endpoint *endpoint; // NULL while this place is free.
    struct ledger *ledger;    // NULL on a server until the greeting is in.
    struct side *mine, *theirs;
    int64_t end_ms, last_success_ms;
    int expected_link; // 0 if a fallback would be no surprise.
    bool reckless;     // It does what may break it.
    bool is_hasty;     // Its operations have deadlines.
    bool is_heavy;     // Many of its payloads are long enough to be caught moving.
    bool uses_device;
    bool seeks_ipc; // Most of its messages are such as CUDA IPC takes, and it asks for shared memory.
    bool draining, closing;
    uint32_t taken_in_nap;   // What `taken` was at the end of its nap, plus 1.
    bool may_hear_of_revoke; // From a flush or the close, since a put has ended before it landed.
    int drains;              // How many have yet to find nothing left.
    uint32_t listener;       // The one that accepted it.
    uint32_t loans_seen;
    uint64_t unclaimed_limit;
    int pending;
    uint32_t taken;                              // How many messages it has received.
    struct operation *recent[RECENT_OPERATIONS]; // Some may have ended.
    struct claim claims[MAX_CLAIMS];
    struct debt debts[MAX_DEBTS];
    uint32_t claim_count, debt_count;
    uint32_t next_request, next_write; // The lowest indexes that may yet arrive.
    struct reading *readings;
    struct operation *newest_transfer; // A put or get, until its callback.
    ucomm_remote *remote;              // For the newest of the loans that it has seen.
};

struct operation;

struct operation_kind {
    const char *name;
    // Judges the result. Returns whether it explains a failure that is not the end of the connection.
    bool (*ended)(struct operation *operation, const ucomm_result *result);
    bool cancel_breaks; // Canceling it breaks the connection.
};

// Where an operation is counted if it gives up while its payload is moving.
struct prey {
    enum counter canceled, timed_out;
};
#define PREY(name) ((struct prey){COUNT_CANCELED_##name, COUNT_TIMED_OUT_##name})

struct operation {
    const struct operation_kind *kind; // NULL once it has ended.
    struct connection *connection;
    ucomm_op_id id;
    uint64_t serial; // Rises with each operation of the peer.
    int64_t start_ms;
    uint32_t timeout_ms;
    uint32_t entry; // Its place in the ledger.
    uint32_t capacity;
    uint32_t cell; // Of an atomic.
    bool is_probe, canceled;
    bool is_prey, was_seen_moving;
    bool is_access;
    bool sends_long, receives; // Of a message.
    bool had_work;             // A worker flush that began while an access was pending.
    bool came_too_late;        // An access that began after its key was revoked.
    struct prey prey;
    _Atomic bool *cancel_tried; // On the board, or NULL.
    ucomm_op_options options;
    union range range; // Of a put or get.
    size_t moved;      // What ucomm_bytes_moved() last told, or SIZE_MAX once it has not found it.
    struct layout layout;
    struct layout request; // A call's. Its reply lands in the other.

    // For those that receive.
    uint64_t refusals_before;
    struct claim claim;
    struct reading *reading;
};

struct peer {
    int index;
    ucomm_worker *worker;
    ucomm_waiter *waiter; // NULL unless blocking calls drive the worker. It is shown every operation's result.
    struct connection any_endpoint; // It has no ledger.
    struct connection whole_worker; // For its flushes. It has no endpoint either.
    uint64_t unclaimed_limit;       // Its listener's.
    bool in_call, in_callback, destroying;
};

extern struct peer self;

// peer.c
_Noreturn void peer_main(int index, uint64_t seed);

// operation.c
struct operation *operation_begin(struct connection *connection, const struct operation_kind *kind,
                                  uint32_t timeout_ms);
void operation_ended(const ucomm_result *result, void *arg); // The callback of every operation, which is its argument.
void operation_cancel(struct operation *operation);
void operation_cancel_recent(struct connection *connection);
void operations_cancel_all(const struct connection *connection);
void operation_sometimes_delay(struct operation *operation); // Puts it behind a CUDA stream, once it has its layout.
bool operation_gave_up(const struct operation *operation, const ucomm_result *result); // By its own cancel or timeout.
struct operation *operation_listed_as(const ucomm_pending *listed); // NULL if it is not one of these.
uint64_t operations_begun(void);
uint32_t random_timeout(const struct connection *connection);
uint32_t random_burst(void);
void operations_check_deadlines(void);
void operations_warm_up(void); // The worker keeps the memory of its most operations, which would look like a leak.
bool operations_have_room(void);
// Steps through the accesses that a flush covers and whose callbacks have not run. It starts from NULL, and ends there.
const struct operation *operations_next_covered(const struct operation *flush, const struct operation *last);
void call_returned(int status, const char *call);

// Makes a call that must succeed, and must run no callback.
#define CALL(call) (self.in_call = true, call_returned(call, #call))

// ambush.c
enum {
    AMBUSH_MS = 120 // The longest deadline that it waits for, except in overtime.
};
void ambush_mark(struct operation *operation, struct prey prey);
void ambush_tick(void);
void ambush_judge(const struct operation *operation, const ucomm_result *result);

// traps.c
bool trap_is_wanted(enum aim aim);
void trap_spring(enum aim aim); // If the supervisor wants a peer there, it waits to be killed or stopped.

// ring_traps.c
void ring_traps_install(void);
void ring_traps_tick(void);

// usage.c
struct usage usage_now(void);
bool usage_has_settled(const struct usage *now);

// rdma.c
bool rdma_was_out_of_memory(const ucomm_endpoint *endpoint); // It fell back because of the limit on locked memory.
void rdma_protect_source(struct layout *layout);             // Seldom over RDMA, which must copy what is read-only.
void rdma_note_payload(struct operation *operation, uint32_t length);
bool rdma_may_have_message(const struct operation *operation); // Its buffer may be in a zero-copy transfer.
void rdma_note_break(const struct connection *connection);     // That may also end the endpoints that share its socket.
bool rdma_timeout_broke(const struct operation *operation, const ucomm_result *result); // With good cause.
void rdma_count_bytes(const struct connection *connection);

// memory.c
const char *memory_choose_limit(void); // The value of the setting.
void memory_check_held(void);

// connection.c
void connection_accept(ucomm_endpoint *endpoint, void *unused);
struct connection *connection_of(const ucomm_endpoint *endpoint);
bool connection_join(struct connection *connection, uint64_t serial); // Returns whether it has a ledger now.
bool connection_is_usable(const struct connection *connection);
bool connection_is_napping(const struct connection *connection);
void connection_drained(struct connection *connection);
void connection_close_at_random(struct connection *connection);
void connection_note_trouble(struct connection *connection, int status, const char *text);
bool connection_shares_socket(const struct connection *connection);
void connections_note_any_held(void); // A receive from any endpoint may have given way on any of them.
void connections_open_one(void);
int connections_tick(void);    // Returns how many are open.
void connections_forget(void); // After their worker is destroyed.

// dial.c
bool has_abstract_name(int peer);
void write_unix_address(int peer, char *address, size_t capacity);
bool is_unix_worker_address(int peer, uint32_t listener); // Whether that is the one that the peer publishes.
ucomm_endpoint_options random_endpoint_options(void);
void dial(struct connection *connection);

// payload.c
uint32_t random_length(void);
uint32_t random_length_on(const struct connection *connection);
uint32_t random_capacity(uint32_t length);                                     // Enough, or just not.
struct shape shape_plain(uint32_t length);                                     // One host buffer.
struct shape shape_lone(const struct connection *connection, uint32_t length); // One buffer of any kind.
struct shape shape_list(const struct connection *connection, uint32_t length);
struct shape shape_random(const struct connection *connection); // With a header and frames too.
void payload_prepare(struct operation *operation, const struct shape *shape);
// Returns a frame's kind of memory, or UCOMM_MEMORY_AUTO if it is empty or mixed.
uint32_t payload_sent_kind(const struct shape *shape, const ucomm_buffer *pieces, size_t frame);
// Checks the length, the header and the frames. `is_placed`: the library chose where they landed.
void payload_check_outline(const struct connection *connection, const struct shape *shape, const ucomm_result *result,
                           bool is_placed);
void payload_check_bytes(const struct connection *connection, const struct shape *shape, const ucomm_buffer *pieces,
                         size_t piece_count);

// allocators.c
extern struct allocators {
    ucomm_allocator *guarded, *host_pool;
    ucomm_allocator *device_pool; // NULL without the double.
    uint64_t refusals;            // By the guarded one.
} allocators;
void allocators_create(void);
void allocators_take_back(const ucomm_op_options *options, const ucomm_result *result);
void allocators_check_nothing_is_out(void);
void allocators_destroy(void);

// landing.c
enum {
    LANDING_SCATTERS = 1,          // The call takes a list.
    LANDING_LIMITS_ALLOCATION = 2, // The call takes a capacity.
    LANDING_BORROWS = 4
};
void landing_in(struct operation *operation, const struct shape *room);
void landing_choose(struct operation *operation, uint32_t capacity, unsigned ways);
void *landing_lone_buffer(const struct operation *operation);
enum fate landing_judge(const struct operation *operation, const struct shape *sent, const ucomm_result *result);
void landing_check_allocated(const struct connection *connection, const ucomm_op_options *options,
                             const struct shape *sent, const ucomm_result *result);

// sends.c
uint64_t make_tag(const struct connection *connection, uint64_t index, uint64_t topic);
// Returns whether the receiver refused it.
bool outcome_record(struct outcome *outcome, const struct operation *operation, const ucomm_result *result);
void greeting_send(struct connection *connection);
void message_send(struct connection *connection);
void message_send_burst(struct connection *connection);
void message_lend(struct connection *connection);

// receives.c
void greeting_receive(struct connection *connection);
void message_receive(struct connection *connection);
void message_receive_burst(struct connection *connection);
void message_try_probe(struct connection *connection);
void messages_drain(struct connection *connection); // Receives until nothing is left.
void any_endpoint_act(void);
bool any_endpoint_may_have_given_way(void); // Of the receives that are pending.

// claims.c
void claim_hold(struct connection *connection, const struct claim *claim);
void claim_settle_one(struct connection *connection);

// leases.c
void *leases_find_block(struct shape *shape, ucomm_allocator **from); // Fills in the shape. NULL if the pool is full.
void leases_await_all_blocks(struct connection *unused);
void lease_keep(const struct connection *connection, const struct shape *sent, const ucomm_result *result);
int leases_tick(void);                // Returns how many leases and waits are left.
bool leases_destroy_whole_pool(void); // Returns false, and in time fails, while a block is missing.

// requests.c
void request_send(struct connection *connection);
void request_call(struct connection *connection);

// handlers.c
void handlers_install(void);
void handler_answer(struct connection *connection, uint32_t request, uint64_t call); // Ignores a call of 0.
void handler_answer_late(struct connection *connection);

// bytes.c
void bytes_write(struct connection *connection);
void bytes_read(struct connection *connection);
void bytes_drain(struct connection *connection); // Reads until nothing is left.

// regions.c
// Returns the blocks that belong in a range, end to end. The next call overwrites them.
const unsigned char *range_image(uint64_t seed, uint32_t half, union range range);
uint32_t range_length(union range range);
void region_lend(struct connection *connection);
void region_revoke(struct connection *connection);
int regions_tick(void);    // Returns how many are left.
void regions_forget(void); // After their worker is destroyed.

// accesses.c
// Returns NULL if there is no region to access.
struct operation *access_begin(struct connection *connection, const struct operation_kind *kind);
struct loan_entry *loan_of(const struct operation *access);
bool access_judge(struct operation *access, const ucomm_result *result); // Returns whether it explains a failure.
void access_put(struct connection *connection);
void access_get(struct connection *connection);
void access_watch_newest(struct connection *connection);

// atomics.c
struct words atomics_first_words(struct loan_entry *loan); // Draws them, and notes them in the loan.
void atomics_check_words(const struct loan_entry *loan, const struct words *words); // After its revoke.
void atomic_add_to_counter(struct connection *connection);
void atomic_change_cell(struct connection *connection);

// flushes.c
void flush_or_fence(struct connection *connection);
void flush_worker(struct connection *unused);

// posts.c
void post_action(struct connection *connection);
int posts_pending(void);

// actions.c
void act_at_random(struct connection *connection);

#endif
