#include "loopback_name.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <netdb.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
#define LISTEN_INSTEAD "Listen on :PORT, which is every address, or on the numeric address of an interface."

enum {
    NAME_SIZE = 256,
    TIMEOUT_SECONDS = 1
};

typedef struct lookup {
    char name[NAME_SIZE];
    char loopback[INET6_ADDRSTRLEN]; /* The name's first address if all are loopback, and otherwise empty. */
} lookup;

static char advice[4 * NAME_SIZE];

/* A numeric address is no name, and whoever writes localhost means loopback. */
static bool is_worth_explaining(const char *name)
{
    static const char *const local[] = {"localhost", "localhost[.46]*", "*.localhost", "ip6-localhost", "ip6-loopback"};
    for (size_t i = 0; i < sizeof local / sizeof *local; i++) {
        if (fnmatch(local[i], name, FNM_CASEFOLD) == 0) {
            return false;
        }
    }
    return name[strspn(name, "0123456789.")] != '\0';
}

static bool take_name(const char *address, char name[NAME_SIZE])
{
    size_t length = strspn(address, NAME_CHARACTERS);
    snprintf(name, NAME_SIZE, "%.*s", (int)length, address);
    /* What has no port is a Unix address. */
    bool has_port = address[length] == ':' && address[length + 1 + strspn(address + length + 1, "0123456789")] == '\0';
    return has_port && length < NAME_SIZE && is_worth_explaining(name);
}

static bool is_loopback(const char *numeric)
{
    return fnmatch("127.*", numeric, 0) == 0 || fnmatch("::ffff:127.*", numeric, 0) == 0 || strcmp(numeric, "::1") == 0;
}

static void *resolve(void *arg)
{
    lookup *self = arg;
    struct addrinfo *results;
    if (getaddrinfo(self->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &results) != 0) {
        return NULL;
    }
    for (const struct addrinfo *each = results; each; each = each->ai_next) {
        char numeric[sizeof self->loopback] = "";
        getnameinfo(each->ai_addr, each->ai_addrlen, numeric, sizeof numeric, NULL, 0, NI_NUMERICHOST);
        if (!is_loopback(numeric)) {
            *self->loopback = '\0';
            break;
        }
        if (each == results) {
            memcpy(self->loopback, numeric, sizeof numeric);
        }
    }
    freeaddrinfo(results);
    return NULL;
}

/* Returns whether the resolver answered. If not, its thread still uses *self, which must therefore be static. */
static bool resolve_in_time(lookup *self)
{
    pthread_t thread;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += TIMEOUT_SECONDS;
    if (pthread_create(&thread, NULL, resolve, self) != 0) {
        return false;
    }
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) {
        pthread_detach(thread);
        return false;
    }
    return true;
}

const char *loopback_name_of_listener(const char *given, const char *bound)
{
    char name[NAME_SIZE];
    char numeric[INET6_ADDRSTRLEN];
    bool is_bracketed = *bound == '[';
    snprintf(numeric, sizeof numeric, "%.*s", (int)strcspn(bound + is_bracketed, is_bracketed ? "]" : ":"),
             bound + is_bracketed);
    if (!take_name(given, name) || !is_loopback(numeric)) {
        return NULL;
    }
    snprintf(advice, sizeof advice,
             "The name %s gives the loopback address %s here (see /etc/hosts), so no other host can reach this "
             "listener. " LISTEN_INSTEAD,
             name, numeric);
    return advice;
}

const char *loopback_name_of_this_host(void)
{
    static lookup own;
    if (gethostname(own.name, sizeof own.name) != 0 || own.name[strspn(own.name, NAME_CHARACTERS)] != '\0' ||
        !is_worth_explaining(own.name)) {
        return NULL;
    }
    if (!resolve_in_time(&own)) {
        snprintf(advice, sizeof advice,
                 "This host's name, %s, did not resolve within %d s, so a program that listens on that name would "
                 "wait as well. " LISTEN_INSTEAD,
                 own.name, TIMEOUT_SECONDS);
        return advice;
    }
    snprintf(advice, sizeof advice,
             "This host's name, %s, gives only the loopback address %s (see /etc/hosts), so no other host can reach a "
             "listener on that name. " LISTEN_INSTEAD,
             own.name, own.loopback);
    return *own.loopback ? advice : NULL;
}

const char *loopback_name_of_peer(const char *address)
{
    static lookup peer;
    if (!take_name(address, peer.name) || !resolve_in_time(&peer) || !*peer.loopback) {
        return NULL;
    }
    snprintf(advice, sizeof advice,
             "The name %s gives only the loopback address %s here (see /etc/hosts), so this check stayed on this host. "
             "Give the listener's numeric address, and have it listen on :PORT or on that address.",
             peer.name, peer.loopback);
    return advice;
}
