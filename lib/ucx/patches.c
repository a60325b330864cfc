#include "ucx/patches.h"

#include "base/library.h"
#include "base/loaded_library.h"
#include "base/process.h"
#include "ucx/environment.h"
#include "ucx/reserve.h"
#include "ucx/sockets.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <uct/api/uct.h>
#include <unistd.h>

#define LONGEST_LOAD_MS 2000

static atomic_int loaders;
static atomic_bool is_exiting;
static bool is_patched;
static _Thread_local bool fails_sends;
static _Thread_local ucs_status_t *key_failure; /* set during ucx_unpack_key */
static void *(*plain_malloc)(size_t size);
static void *(*plain_calloc)(size_t count, size_t size);
static void *(*plain_realloc)(void *block, size_t size);
static void *(*plain_remap)(void *pages, size_t old_size, size_t size);

/* UCX asks for the mode 0660. Changing it afterwards would leave a stranger time to attach, and would miss the segments
 * that UCX adds as it runs. */
static int get_private_segment(key_t key, size_t size, int flags)
{
    return shmget(key, size, flags & ~(S_IRWXG | S_IRWXO));
}

static ssize_t send_unless_failing(int socket, const void *bytes, size_t size, int flags)
{
    if (fails_sends) {
        errno = EPIPE;
        return -1;
    }
    return send(socket, bytes, size, flags);
}

/* UCP leaves a part of a key out if it is unreachable, and does not release that. */
static ucs_status_t unpack_part_or_leave_out(uct_component_h component, const void *packed, uct_rkey_bundle_t *part)
{
    ucs_status_t result = uct_rkey_unpack(component, packed, part);
    if (key_failure == NULL || result == UCS_OK || result == UCS_ERR_UNREACHABLE) {
        return result;
    }
    *key_failure = result;
    return UCS_ERR_UNREACHABLE;
}

/* These four try until the reserves are used up, because another thread may take a released share first. */
static void *malloc_with_reserve(size_t size)
{
    void *block;
    while ((block = plain_malloc(size)) == NULL && ucx_reserve_draw(size)) {
    }
    return block;
}

static void *calloc_with_reserve(size_t count, size_t size)
{
    void *block;
    while ((block = plain_calloc(count, size)) == NULL && ucx_reserve_draw(count * size)) {
    }
    return block;
}

static void *realloc_with_reserve(void *old, size_t size)
{
    void *block;
    while ((block = plain_realloc(old, size)) == NULL && ucx_reserve_draw(size)) {
    }
    return block;
}

/* UCX 1.13 maps the table of a worker's deferred callbacks by itself, when it first defers one. */
static void *remap_with_reserve(void *old, size_t old_size, size_t size)
{
    void *pages;
    while ((pages = plain_remap(old, old_size, size)) == NULL && ucx_reserve_draw(size)) {
    }
    return pages;
}

/* UCX gets its segments, sockets and most of its heap through libucs; libucp also aborts if its own hash tables cannot
 * grow. Where libucm has installed its allocator, that must stay: libc's realloc cannot take its blocks. */
static int redirect_imports(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (library_is_named(library, "libucs") || library_is_named(library, "libucp")) {
        is_patched |= library_redirect(library, "shmget", 0, (uintptr_t)get_private_segment) &&
                      library_redirect(library, "send", 0, (uintptr_t)send_unless_failing);
        library_redirect(library, "malloc", (uintptr_t)plain_malloc, (uintptr_t)malloc_with_reserve);
        library_redirect(library, "calloc", (uintptr_t)plain_calloc, (uintptr_t)calloc_with_reserve);
        library_redirect(library, "realloc", (uintptr_t)plain_realloc, (uintptr_t)realloc_with_reserve);
        library_redirect(library, "ucs_sys_realloc", 0, (uintptr_t)remap_with_reserve);
        library_redirect(library, "uct_rkey_unpack", 0, (uintptr_t)unpack_part_or_leave_out);
        ucx_redirect_environment(library);
    }
    if (library_is_named(library, "libucs") || library_is_named(library, "libuct")) {
        ucx_redirect_sockets(library);
    }
    return 0;
}

static int count_library(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)library;
    (void)size;
    ++*(size_t *)count;
    return 0;
}

/* The constructors go too: once the loader has finalised a library, loading a module that links it runs them again. */
static int drop_destructors(struct dl_phdr_info *library, size_t size, void *left)
{
    (void)size;
    if (library_is_named(library, "libucp") || library_is_named(library, "libuct") ||
        library_is_named(library, "libucs") || library_is_named(library, "libucm")) {
        library_drop_constructors_and_destructors(library);
    }
    return --*(size_t *)left == 0;
}

/* UCX's destructors free tables that its own thread, and any thread that is in the library, may still be using. Those
 * threads cannot be stopped instead: one may be in a callback that never returns. The loader runs destructors after
 * the handlers of atexit. */
static void spare_ucx_at_exit(void)
{
    /* The list has libraries that another thread is still loading, which must be left alone. dladdr waits for that. */
    size_t loaded = 0;
    dl_iterate_phdr(count_library, &loaded);
    dladdr(&is_patched, &(Dl_info){0});
    dl_iterate_phdr(drop_destructors, &loaded);
}

/* This runs before the libraries that we link are finalised; after that, glibc may fail to load a module. The wait is
 * bounded, since the loading thread may be this thread. A forked child has no such thread. */
__attribute__((destructor)) static void stop_loading(void)
{
    is_exiting = true;
    for (int waited_ms = 0; loaders > 0 && !process_is_forked && waited_ms < LONGEST_LOAD_MS; waited_ms++) {
        usleep(1000);
    }
    spare_ucx_at_exit();
}

static void apply(void)
{
    library_look_up(RTLD_DEFAULT, "malloc", &plain_malloc); /* the process's, which may differ from ours */
    library_look_up(RTLD_DEFAULT, "calloc", &plain_calloc);
    library_look_up(RTLD_DEFAULT, "realloc", &plain_realloc);
    library_look_up(RTLD_DEFAULT, "ucs_sys_realloc", &plain_remap);
    dl_iterate_phdr(redirect_imports, NULL);
    atexit(spare_ucx_at_exit);
}

int ucx_begin_loading(struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    loaders++;
    if (is_exiting) {
        return FAIL(failure, UCOMM_E_STATE, "the process is exiting");
    }
    pthread_once(&once, apply);
    return UCOMM_OK;
}

void ucx_end_loading(void)
{
    loaders--;
}

bool ucx_is_patched(void)
{
    return is_patched;
}

void ucx_fail_sends(bool fails)
{
    fails_sends = fails;
}

ucs_status_t ucx_unpack_key(ucp_ep_h endpoint, const void *packed, ucp_rkey_h *key)
{
    ucs_status_t failure = UCS_OK;
    key_failure = &failure;
    ucs_status_t result = ucp_ep_rkey_unpack(endpoint, packed, key);
    key_failure = NULL;
    if (result != UCS_OK || failure == UCS_OK) {
        return result;
    }
    ucp_rkey_destroy(*key);
    return failure;
}
