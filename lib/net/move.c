#include "net/move.h"

#include "base/clock.h"
#include "base/process.h"
#include "net/unix_binding.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* The listener is the only caller, unless strangers try. */
#define CALLERS_MAX 16

/* A listener that takes longer no longer holds up the moves behind its own. */
#define PROMPT_MOVES_MAX 16
#define PATIENCE (100 * MILLISECOND)

/* If such moves have all the descriptors, the others wait this long for one to end, and then stay on TCP. */
#define WAIT_FOR_DESCRIPTOR (3 * SECOND)

#define NAME_START "ucomm-"

#define PROOF_SIZE (WIRE_HEADER_SIZE + MOVE_RANDOM_SIZE)

/* A relay may be there to enforce a policy, so it is not bypassed. */
const char *move_objection(const struct hello *ours, const struct hello *theirs)
{
    const struct identity *here = &ours->identity;
    const struct identity *there = &theirs->identity;
    const char *difference = identity_kernel_difference(here, there);
    if (difference != NULL) {
        return difference;
    }
    if (!identity_shares_loopback(here, there) && (here->shm_folder == 0 || here->shm_folder != there->shm_folder)) {
        return "the peer is in another network namespace, with another " SHM_FOLDER "; use a unix: address";
    }
    return hellos_show_relay(ours, theirs) ? "the peer is reached through a relay; use a unix: address" : NULL;
}

/* Returns its size. */
static socklen_t write_address(const struct move *move, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + move->is_abstract, sizeof address->sun_path - 1,
                 "%s" NAME_START "%016" PRIx64 "%016" PRIx64, move->is_abstract ? "" : SHM_FOLDER "/",
                 __builtin_bswap64(load_le(move->offer.name, 8)), __builtin_bswap64(load_le(move->offer.name + 8, 8)));
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static void close_listener(struct move *move)
{
    struct sockaddr_un address;
    write_address(move, &address);
    if (!move->is_abstract) {
        unlink(address.sun_path);
    }
    private_close(move->listener);
}

static void wake_next(const struct move_turns *turns)
{
    if (!list_is_empty(&turns->waiting)) {
        const struct wire_socket *socket = CONTAINER_OF(turns->waiting.next, struct move, node)->socket;
        task_queue(socket->engine, socket->on_change);
    }
}

static void lose_patience(struct timer *timer)
{
    const struct move *move = CONTAINER_OF(timer, struct move, patience);
    move->turns->prompt -= move->state == MOVE_AWAITS_CALL;
    wake_next(move->turns);
}

void move_stop(struct move *move)
{
    if (move->state == MOVE_AWAITS_CALL) {
        close_listener(move);
        move->turns->listening--;
        move->turns->prompt -= timer_is_running(&move->patience);
        timer_stop(move->socket->engine, &move->patience);
        wake_next(move->turns);
    } else if (move->state == MOVE_AWAITS_TURN) {
        list_remove(&move->node);
        timer_stop(move->socket->engine, &move->patience);
        wake_next(move->turns);
    }
    move->state = MOVE_IDLE;
}

static void stay(struct move *move, int error, const char *action, struct failure *failure)
{
    failure_record_errno(failure, error, UCOMM_E_UNREACHABLE, "cannot %s a Unix socket", action);
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    struct wire_frame frame = wire_status_encode(WIRE_MOVE_FAILED, 0, failure->status, failure->cause, bytes);
    wire_socket_send(move->socket, &frame);
    move->state = MOVE_STAYED;
}

static bool is_name_of_move(const char *name)
{
    size_t start = strlen(NAME_START);
    size_t digits = 2 * (size_t)MOVE_RANDOM_SIZE;
    return text_starts_with(name, NAME_START) && strspn(name + start, TEXT_DIGITS "abcdef") == digits &&
           name[start + digits] == '\0';
}

/* A client that is killed in a move leaves its file. Its successor comes here, so once for each process is enough.
 * A file looks stale in the middle of its bind too, but gets its mode only after that. */
static void remove_stale_files(void)
{
    static atomic_bool is_done;
    DIR *folder = atomic_exchange(&is_done, true) ? NULL : opendir(SHM_FOLDER);
    if (folder == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char path[sizeof SHM_FOLDER + sizeof entry->d_name];
        struct stat file;
        snprintf(path, sizeof path, SHM_FOLDER "/%s", entry->d_name);
        if (is_name_of_move(entry->d_name) && lstat(path, &file) == 0 && (file.st_mode & ACCESSPERMS) == DEFFILEMODE &&
            unix_file_is_stale(path)) {
            unlink(path);
        }
    }
    closedir(folder);
}

/* Returns 0 or an errno value. The file is open to all, since the listener may be another user. */
static int open_listener(struct move *move)
{
    if (getrandom(&move->offer, sizeof move->offer, 0) < 0 || (move->listener = private_socket(AF_UNIX)) < 0) {
        return errno;
    }
    struct sockaddr_un address;
    socklen_t size = write_address(move, &address);
    int error = process_is_in_reserve(move->listener) ? EMFILE : 0;
    if (error == 0 && (bind(move->listener, (struct sockaddr *)&address, size) != 0 ||
                       (!move->is_abstract && chmod(address.sun_path, DEFFILEMODE) != 0) ||
                       listen(move->listener, CALLERS_MAX) != 0)) {
        error = errno;
    }
    if (error != 0) {
        close_listener(move);
    }
    return error;
}

void move_advance(struct move *move, struct failure *failure)
{
    struct move_turns *turns = move->turns;
    if (move->state != MOVE_AWAITS_TURN || turns->waiting.next != &move->node || turns->prompt == PROMPT_MOVES_MAX) {
        return;
    }
    if (!move->is_abstract) {
        remove_stale_files();
    }
    int error = open_listener(move);
    if (error == EMFILE && turns->listening > 0 && clock_now() < turns->last_offer + WAIT_FOR_DESCRIPTOR) {
        timer_start(move->socket->engine, &move->patience, turns->last_offer + WAIT_FOR_DESCRIPTOR);
        return;
    }
    move_stop(move);
    if (error != 0) {
        stay(move, error, "listen on", failure);
        return;
    }
    move->state = MOVE_AWAITS_CALL;
    turns->listening++;
    turns->prompt++;
    turns->last_offer = clock_now();
    timer_start(move->socket->engine, &move->patience, turns->last_offer + PATIENCE);
    wire_socket_send(move->socket, &(struct wire_frame){.type = WIRE_MOVE_OFFER,
                                                        .length = sizeof move->offer,
                                                        .payload = (const uint8_t *)&move->offer});
}

void move_start(struct move *move, ucomm_worker *worker, struct wire_socket *socket, const struct hello *ours,
                const struct hello *theirs, struct failure *failure)
{
    *move = (struct move){.state = ours->is_listener ? MOVE_AWAITS_OFFER : MOVE_AWAITS_TURN,
                          .turns = &worker->moves,
                          .patience.expire = lose_patience,
                          .socket = socket,
                          .is_abstract = identity_shares_loopback(&ours->identity, &theirs->identity)};
    if (!ours->is_listener) {
        list_append(&move->turns->waiting, &move->node);
        move_advance(move, failure);
    }
}

static struct wire_frame proof_of(const uint8_t *secret)
{
    return (struct wire_frame){.type = WIRE_MOVE_PROOF, .length = MOVE_RANDOM_SIZE, .payload = secret};
}

/* Returns 0 or an errno value. The client could make its file a link to any other socket, so none is followed. */
static int connect_to_client(const struct move *move, int fd)
{
    struct sockaddr_un address;
    socklen_t size = write_address(move, &address);
    if (move->is_abstract) {
        return connect(fd, (struct sockaddr *)&address, size) == 0 ? 0 : errno;
    }
    int file = open(address.sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0) {
        return errno;
    }
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d", file);
    int error = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : errno;
    close(file);
    return error;
}

/* The new socket takes the number that TCP's had, or a lower one, and so stays out of the program's reserve. */
static void call_client(struct move *move, struct failure *failure)
{
    uint8_t proof[PROOF_SIZE];
    const struct wire_frame frame = proof_of(move->offer.listeners_secret);
    int fd = private_socket(AF_UNIX);
    int error = fd >= 0 ? connect_to_client(move, fd) : errno;
    if (error == 0 && send(fd, proof, wire_write(proof, &frame), MSG_NOSIGNAL) < 0) {
        error = errno;
    }
    if (error != 0) {
        if (fd >= 0) {
            private_close(fd);
        }
        stay(move, error, "connect to", failure);
        return;
    }
    wire_socket_signal(move->socket, WIRE_MOVED, 0);
    wire_socket_replace(move->socket, -1);
    wire_socket_replace(move->socket, private_lower(fd));
    move->state = MOVE_AWAITS_PROOF;
}

static bool proves(const struct wire_frame *frame, const uint8_t *secret)
{
    return frame->type == WIRE_MOVE_PROOF && frame->length == MOVE_RANDOM_SIZE &&
           memcmp(frame->payload, secret, MOVE_RANDOM_SIZE) == 0;
}

static bool is_from_listener(const struct move *move, int fd)
{
    uint8_t bytes[PROOF_SIZE];
    struct wire_frame frame;
    return recv(fd, bytes, sizeof bytes, 0) == sizeof bytes &&
           wire_parse(bytes, sizeof bytes, &frame) == sizeof bytes && proves(&frame, move->offer.listeners_secret);
}

/* The listener has called and written before it sent MOVED, so nothing here waits. */
static void accept_listener(struct move *move, struct failure *failure)
{
    wire_socket_replace(move->socket, -1);
    int fd = -1;
    for (int callers = 0; callers <= CALLERS_MAX && (fd = private_accept(move->listener)) >= 0; callers++) {
        if (is_from_listener(move, fd)) {
            break;
        }
        private_close(fd);
        fd = -1;
    }
    if (fd < 0) {
        failure_record_errno(failure, errno, UCOMM_E_PROTOCOL, "cannot accept the listener's Unix socket");
    }
    move_stop(move);
    wire_socket_replace(move->socket, fd);
    const struct wire_frame proof = proof_of(move->offer.clients_secret);
    wire_socket_send(move->socket, &proof);
    move->state = fd >= 0 ? MOVE_DONE : MOVE_BROKEN;
}

void move_take(struct move *move, const struct wire_frame *frame, struct failure *failure)
{
    if (move->state != MOVE_AWAITS_PROOF && frame->type == WIRE_MOVE_FAILED) {
        move_stop(move);
        wire_status_decode(frame, UCOMM_E_UNREACHABLE, (const int[]){UCOMM_E_NO_RESOURCE, 0}, "at the peer", failure);
        move->state = MOVE_STAYED;
    } else if (move->state == MOVE_AWAITS_OFFER && frame->type == WIRE_MOVE_OFFER &&
               frame->length == sizeof move->offer) {
        memcpy(&move->offer, frame->payload, sizeof move->offer);
        call_client(move, failure);
    } else if (move->state == MOVE_AWAITS_CALL && frame->type == WIRE_MOVED) {
        accept_listener(move, failure);
    } else if (move->state == MOVE_AWAITS_PROOF && proves(frame, move->offer.clients_secret)) {
        move->state = MOVE_DONE;
    } else {
        move_stop(move);
        failure_record(failure, UCOMM_E_PROTOCOL, "the peer sent a frame of type %u during the handshake", frame->type);
        move->state = MOVE_BROKEN;
    }
}
