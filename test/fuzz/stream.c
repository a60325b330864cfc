// Whatever a peer may write to a real listener, which takes it through every parser and state machine of the socket
// link. Each operation of stream_user.c must end once, and the sanitizers watch their buffers.
#include "fuzz.h"
#include "message/calls.h"
#include "net/hello.h"
#include "stream_user.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define STEP_SIZE 4
#define AS_NUMBERS 0x80
#define LONG_DATA 127 // In place of a type.

// The tags and RTS ids that the library has sent, which random bytes would never hit.
static uint64_t heard[32];
static size_t heard_count;

static int dial(void)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(user_listen()), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    // A reset leaves no port in TIME_WAIT.
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    // libFuzzer's alarm can interrupt it.
    REQUIRE(TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) == 0 || errno == EISCONN);
    return fd;
}

static void hear_frames(int fd)
{
    static uint8_t bytes[256 * KIB];
    struct wire_frame frame;
    ssize_t got = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
    for (size_t at = 0, size; got > 0 && at < (size_t)got; at += size) {
        size = wire_parse(bytes + at, (size_t)got - at, &frame);
        if (size == 0 || size > (size_t)got - at) {
            return;
        }
        if (frame.type == WIRE_RTS) {
            heard[heard_count++ % COUNT_OF(heard)] = load_le(frame.payload + RTS_AT_ID, 8);
        }
        bool has_tag = frame.type == WIRE_RTS || frame.type == WIRE_EAGER || frame.type == WIRE_EAGER_WITH_ENVELOPE;
        if (has_tag && frame.word != 0) {
            heard[heard_count++ % COUNT_OF(heard)] = frame.word;
        }
    }
}

// The kernel may have room only once the library has read.
static void write_bytes(int fd, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = send(fd, bytes + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0 && errno != EAGAIN) {
            return;
        }
        done += count > 0 ? (size_t)count : 0;
        user_run_until_quiet();
    }
}

static void write_frame(int fd, struct wire_frame frame)
{
    uint8_t bytes[WIRE_HEADER_SIZE + 8 * AS_NUMBERS];
    send(fd, bytes, wire_write(bytes, &frame), MSG_NOSIGNAL);
    user_run_until_quiet();
    hear_frames(fd);
}

// A DATA that is long enough to be taken in pieces. The user acts between its two parts, and so in mid-frame.
// The step has the route, the word and the length, and then the action and its number.
static void write_long_data(int fd, const uint8_t *step)
{
    static const uint32_t lengths[] = {30000, 40000, 70000, 300000, WIRE_LONG_DATA_MAX, WIRE_LONG_DATA_MAX + 1};
    static uint8_t bytes[WIRE_HEADER_SIZE + WIRE_LONG_DATA_MAX + 1];
    uint32_t length = lengths[step[3] % COUNT_OF(lengths)];
    wire_write_header(
        bytes, &(struct wire_frame){.type = WIRE_DATA, .route = step[1] % 32, .word = step[2] % 32, .length = length});
    size_t first = 1 + (size_t)step[3] * 100;
    write_bytes(fd, bytes, first);
    user_act(step[4] % 16, step[5]);
    write_bytes(fd, bytes + first, WIRE_HEADER_SIZE + length - first);
    hear_frames(fd);
}

// A small number, something heard, a request's tag, an envelope's sizes, or an amount with high bits.
static uint64_t number_for(uint8_t byte)
{
    static const uint64_t amounts[] = {0, 1, 2, 3, 300, 3000, 30000, 300000};
    uint64_t low = byte % 32;
    switch (byte / 32) {
    case 4:
        return heard_count > 0 ? heard[low % heard_count] : 0;
    case 5:
        return (1 + low / 8) << CALL_SERIAL_SHIFT | (low & 4 ? CALL_WANTS_NO_REPLY : 0) | low % 4;
    case 6:
        return low / 4 << 32 | low % 4;
    case 7:
        return low == 31 ? UINT64_MAX : low / 8 << 62 | amounts[low % 8];
    default:
        return byte;
    }
}

// Four bytes stand for a header: type, route, word and length. With AS_NUMBERS each byte of the payload stands for a
// number of 8 bytes, and the length's next three bits cut the last one short. Returns how many bytes it used.
static size_t write_plausible_frame(int fd, const uint8_t *data, size_t size)
{
    uint8_t numbers[8 * AS_NUMBERS];
    bool has_numbers = (data[3] & AS_NUMBERS) != 0;
    size_t count = smaller(data[3] % (size_t)(has_numbers ? 8 : AS_NUMBERS), size - STEP_SIZE);
    for (size_t i = 0; i < count; i++) {
        store_le(numbers + 8 * i, 8, number_for(data[STEP_SIZE + i]));
    }
    size_t length = has_numbers && count > 0 ? 8 * count - data[3] / 8 % 8 : count;
    write_frame(fd, (struct wire_frame){.type = data[0],
                                        .route = data[1] % 32,
                                        .word = number_for(data[2]),
                                        .length = (uint32_t)length,
                                        .payload = has_numbers ? numbers : data + STEP_SIZE});
    return STEP_SIZE + count;
}

// The limits let the user's messages go eagerly, be pushed, or neither.
static void hold_conversation(int fd, size_t variant, const uint8_t *data, size_t size)
{
    static const uint64_t limits[] = {130, 400, 1000, 8000};
    static const uint64_t first_credits[] = {0, 0, 4000, UINT64_MAX};
    uint8_t bytes[HELLO_SIZE];
    struct hello hello = {.links = UCOMM_LINK_SOCKET,
                          .unclaimed_limit = limits[variant % 4],
                          .first_credit = first_credits[variant / 4 % 4],
                          .max_length = 1000,
                          .max_frames = 10,
                          .partition_timeout_ms = 30000};
    write_frame(fd, hello_encode(&hello, bytes));
    write_frame(fd, (struct wire_frame){.type = WIRE_LINK_READY, .word = UCOMM_LINK_SOCKET});
    REQUIRE(heard_count > 0);
    for (size_t used; size >= STEP_SIZE; data += used, size -= used) {
        if (data[0] >= 128) {
            user_act(data[0] % 16, data[1]);
            used = 2;
        } else if (data[0] == LONG_DATA && size >= STEP_SIZE + 2) {
            write_long_data(fd, data);
            used = STEP_SIZE + 2;
        } else {
            used = write_plausible_frame(fd, data, size);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = dial();
    heard_count = 0;
    if (size > 0 && data[0] % 8 != 0) {
        hold_conversation(fd, data[0] / 8, data + 1, size - 1);
    } else if (size > 0) {
        send(fd, data + 1, size - 1, MSG_NOSIGNAL);
    }
    user_run_until_quiet();
    close(fd);
    user_run_until_quiet();
    user_finish();
    return 0;
}
