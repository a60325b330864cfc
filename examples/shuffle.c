/*
 * A hash shuffle: every rank has rows of a table, and each row goes to the rank that its key hashes to. A third of the
 * rows have one key, so its owner gets far more than its share. Still no rank ever holds more than --limit of incoming
 * rows: in each round the receivers say how many they will take from whom, and consume them before the next.
 *
 * Run it by itself, or under mpirun.
 */
#include "common/command_line.h"
#include "common/flags.h"
#include "common/must.h"
#include "common/ranks.h"

#include <inttypes.h>
#include <stdio.h>

#define HOT_KEY 42

typedef struct row {
    uint64_t key;
    uint64_t value;
} row;

enum {
    WORDS_PER_ROW = sizeof(row) / sizeof(uint64_t)
};

/* A checksum of rows that does not depend on their order. */
typedef struct digest {
    uint64_t rows;
    uint64_t sum;
} digest;

typedef struct shuffle {
    ucomm_waiter *waiter;
    ucomm_group *group;
    int size;
    row *table; /* Sorted by owner. */
    row *inbox;
    size_t inbox_rows;

    /* Each array is indexed by rank, and counts 64-bit words. */
    size_t *next;    /* Where our unsent rows for that rank begin. */
    size_t *unsent;  /* How much we still have for that rank. */
    size_t *waiting; /* How much that rank still has for us. */
    size_t *taken;   /* How much we receive from that rank in this round. */
    size_t *given;   /* How much we send to that rank in this round. */
} shuffle;

_Static_assert(sizeof(size_t) == sizeof(uint64_t), "counts travel as UCOMM_TYPE_UINT64");

static uint64_t hash(uint64_t number)
{
    number = (number ^ (number >> 31)) * 0x9E3779B97F4A7C15;
    return number ^ (number >> 29);
}

static int owner_of(const shuffle *self, row each)
{
    return (int)(hash(each.key) % (uint64_t)self->size);
}

static void add_to(digest *total, row each)
{
    total->rows++;
    total->sum += hash(each.key + hash(each.value));
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        errx(EXIT_FAILURE, "out of memory");
    }
    return memory;
}

/* Takes the status of the call that started an operation, and blocks until the operation completes. */
static void finish(const shuffle *self, int status)
{
    must(status);
    must(ucomm_wait(self->waiter, 0, NULL));
}

static row make_row(uint64_t number)
{
    return (row){number % 3 == 0 ? HOT_KEY : hash(number), number};
}

static digest make_table(shuffle *self, uint64_t rows)
{
    uint64_t first = rows * (uint64_t)ucomm_group_rank(self->group);
    digest made = {0};
    for (uint64_t i = 0; i < rows; i++) {
        self->unsent[owner_of(self, make_row(first + i))] += WORDS_PER_ROW;
    }
    for (int rank = 0; rank < self->size; rank++) {
        self->next[rank] = (rank > 0 ? self->next[rank - 1] : 0) + self->unsent[rank];
    }
    for (uint64_t i = 0; i < rows; i++) { /* Each part fills from its end, which leaves `next` at its start. */
        row each = make_row(first + i);
        size_t *place = &self->next[owner_of(self, each)];
        *place -= WORDS_PER_ROW;
        self->table[*place / WORDS_PER_ROW] = each;
        add_to(&made, each);
    }
    return made;
}

/* Divides the inbox evenly between the senders, and passes unused room on to later ones. Returns the rows taken. */
static size_t share_inbox(shuffle *self)
{
    size_t room = self->inbox_rows;
    for (int rank = 0; rank < self->size; rank++) {
        size_t senders_left = (size_t)(self->size - rank);
        size_t share = (room + senders_left - 1) / senders_left;
        size_t wanted = self->waiting[rank] / WORDS_PER_ROW;
        size_t rows = wanted < share ? wanted : share;
        self->taken[rank] = rows * WORDS_PER_ROW;
        room -= rows;
    }
    return self->inbox_rows - room;
}

/* Returns whether any rank has rows left. */
static bool run_round(shuffle *self, digest *received)
{
    ucomm_group *group = self->group;
    size_t rows = share_inbox(self);
    finish(self, ucomm_alltoall(group, self->taken, self->given, 1, UCOMM_TYPE_UINT64, NULL, ucomm_waiter_callback,
                                self->waiter));
    finish(self, ucomm_alltoallv(group, self->table, self->given, self->next, self->inbox, self->taken, NULL,
                                 UCOMM_TYPE_UINT64, NULL, ucomm_waiter_callback, self->waiter));
    for (size_t i = 0; i < rows; i++) { /* A real program would aggregate them, or write them out. */
        if (owner_of(self, self->inbox[i]) != ucomm_group_rank(group)) {
            errx(EXIT_FAILURE, "a row came to the wrong rank");
        }
        add_to(received, self->inbox[i]);
    }
    uint64_t left = 0;
    for (int rank = 0; rank < self->size; rank++) {
        self->next[rank] += self->given[rank];
        self->waiting[rank] -= self->taken[rank];
        left += self->waiting[rank];
    }
    finish(self, ucomm_allreduce(group, &left, &left, 1, UCOMM_TYPE_UINT64, UCOMM_REDUCE_SUM, NULL,
                                 ucomm_waiter_callback, self->waiter));
    return left > 0;
}

static void run(shuffle *self, uint64_t rows)
{
    digest totals[2] = {make_table(self, rows)};
    finish(self, ucomm_alltoall(self->group, self->unsent, self->waiting, 1, UCOMM_TYPE_UINT64, NULL,
                                ucomm_waiter_callback, self->waiter));
    int rounds = 1;
    while (run_round(self, &totals[1])) {
        rounds++;
    }
    printf("rank %d got %" PRIu64 " rows\n", ucomm_group_rank(self->group), totals[1].rows);
    finish(self, ucomm_allreduce(self->group, totals, totals, 4, UCOMM_TYPE_UINT64, UCOMM_REDUCE_SUM, NULL,
                                 ucomm_waiter_callback, self->waiter));
    if (totals[0].rows != totals[1].rows || totals[0].sum != totals[1].sum) {
        errx(EXIT_FAILURE, "rows were lost or changed");
    }
    if (ucomm_group_rank(self->group) == 0) {
        printf("%" PRIu64 " rows are intact, after %d rounds of at most %zu bytes a rank\n", totals[1].rows, rounds,
               self->inbox_rows * sizeof(row));
    }
}

int main(int argc, char **argv)
{
    uint64_t count = 0;
    uint64_t rows = 500000;
    size_t limit = 1 << 20;
    command_line_parse_flags(
        argc, argv,
        (flag[]){{"ranks", "how many to start, without a launcher (default 4)", .count = &count, .most = 256},
                 {"rows", "of each rank (default 500000)", .count = &rows, .most = 1ULL << 34},
                 {"limit", "of a rank's memory for incoming rows (default 1 MiB)", .size = &limit},
                 {0}});
    if (limit < sizeof(row)) {
        flags_reject("--limit must have room for a row of %zu bytes", sizeof(row));
    }
    ranks world = ranks_start((int)count, 4);
    ucomm_worker *worker;
    shuffle self = {.inbox_rows = limit / sizeof(row)};
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_waiter_create(worker, &self.waiter));
    self.group = ranks_join(&world, worker, NULL);
    self.size = ucomm_group_size(self.group);
    self.table = allocate(rows, sizeof(row));
    self.inbox = allocate(self.inbox_rows, sizeof(row));
    size_t **lists[] = {&self.next, &self.unsent, &self.waiting, &self.taken, &self.given};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        *lists[i] = allocate((size_t)self.size, sizeof(size_t));
    }

    run(&self, rows);

    finish(&self, ucomm_group_destroy(self.group, NULL, ucomm_waiter_callback, self.waiter));
    must(ucomm_worker_destroy(worker));
    must(ucomm_waiter_destroy(self.waiter));
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        free(*lists[i]);
    }
    free(self.table);
    free(self.inbox);
    return EXIT_SUCCESS;
}
