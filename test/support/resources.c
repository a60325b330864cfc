#include "resources.h"

#include "check.h"
#include "runner.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// AddressSanitizer replaces the allocator that mallinfo2() describes.
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

// UCX 1.13 and 1.22 lose a table of 100 bytes when the peer's shared memory is gone before they can attach it. Their
// builds may lack symbols, so only the library can be named. A lost UCP object still shows, through libucp.
// It stands here because every test program links this file.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libuct.so";
}

static double read_clock_ms(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

double now_ms(void)
{
    return read_clock_ms(CLOCK_MONOTONIC);
}

double cpu_ms(void)
{
    return read_clock_ms(CLOCK_PROCESS_CPUTIME_ID);
}

size_t count_fds(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) {
        fail_at(HERE, "cannot list /proc/self/fd");
    }
    size_t entries = 0;
    while (readdir(folder)) {
        entries++;
    }
    closedir(folder);
    return entries - 3; // ".", ".." and the listing's own descriptor
}

static size_t sum_over_lines(const char *path, size_t (*value_of)(char *line))
{
    FILE *file = fopen(path, "re");
    if (!file) {
        fail_at(HERE, "cannot read %s", path);
    }
    size_t sum = 0;
    char line[1024];
    while (fgets(line, sizeof line, file)) {
        sum += value_of(line);
    }
    fclose(file);
    return sum;
}

static size_t number_in_column(char *line, int column)
{
    size_t number = 0;
    for (int i = 0; i <= column; i++) {
        number = strtoul(line, &line, 10);
    }
    return number;
}

static size_t is_shared_mapping(char *line)
{
    return strstr(line, " /SYSV") || strstr(line, " /dev/shm/") || strstr(line, " /memfd:ucomm-pool") ||
           strstr(line, " /memfd:ucomm-ledger") || strstr(line, " /memfd:ucomm-region");
}

static time_t start_time;

__attribute__((constructor)) static void note_start_time(void)
{
    start_time = time(NULL);
}

// A process that was killed long ago may have had this id, and left a segment behind.
static size_t is_segment_made_here(char *line)
{
    return number_in_column(line, 4) == (size_t)getpid() && number_in_column(line, 13) >= (size_t)start_time;
}

size_t count_shared_segments(void)
{
    return sum_over_lines("/proc/self/maps", is_shared_mapping) +
           sum_over_lines("/proc/sysvipc/shm", is_segment_made_here);
}

bool is_making_link(void)
{
    glob_t threads;
    bool is_found = false;
    int result = glob("/proc/self/task/*/comm", GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; result == 0 && i < threads.gl_pathc; i++) {
        char name[16] = "";
        int fd = open(threads.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        is_found |= fd >= 0 && read(fd, name, sizeof name - 1) > 0 && strcmp(name, "ucomm-link\n") == 0;
        close(fd);
    }
    globfree(&threads);
    return is_found;
}

bool runs_under_address_sanitizer(void)
{
    return __sanitizer_get_current_allocated_bytes != NULL;
}

size_t heap_bytes(void)
{
    if (runs_under_address_sanitizer()) {
        return __sanitizer_get_current_allocated_bytes();
    }
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static size_t resident_pages(char *line)
{
    return number_in_column(line, 1);
}

size_t resident_bytes(void)
{
    return sum_over_lines("/proc/self/statm", resident_pages) * (size_t)sysconf(_SC_PAGESIZE);
}

static size_t mapped_pages(char *line)
{
    return number_in_column(line, 0);
}

size_t address_space_in_use(void)
{
    return sum_over_lines("/proc/self/statm", mapped_pages) * (size_t)sysconf(_SC_PAGESIZE);
}

void set_limit(__rlimit_resource_t resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = value;
    assert_int_equal(setrlimit(resource, &limit), 0);
}

void require_limit_on_address_space(void)
{
    if (runs_under_address_sanitizer()) {
        skip_because("AddressSanitizer cannot run under a limit on the address space");
    }
}

void use_up_the_heap(void)
{
    set_limit(RLIMIT_AS, address_space_in_use());
    for (size_t size = 1024; size > 0; size -= 8) {
        for (void *volatile taken = &size; taken != NULL;) {
            taken = malloc(size); // NOLINT(clang-analyzer-unix.Malloc)
        }
    }
}
