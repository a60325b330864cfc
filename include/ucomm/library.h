/**
 * @file
 * What needs no context: versions, the log and this host's address. All of it is safe from any thread.
 */
#ifndef UCOMM_LIBRARY_H
#define UCOMM_LIBRARY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define UCOMM_VERSION_MAJOR 0 /**< Of these headers. */
#define UCOMM_VERSION_MINOR 1 /**< Of these headers. */
#define UCOMM_VERSION_PATCH 0 /**< Of these headers. */

/** Returns the loaded library's version, such as "0.1.0". The text is static. */
const char *ucomm_version(void);

/**
 * Returns the same as major * 10000 + minor * 100 + patch. Check it before you read a field that a later release has
 * added to one of the library's own structs, such as ::ucomm_result.
 */
uint32_t ucomm_version_number(void);

/** Returns the loaded UCX's version, such as "1.13.1". The text is static. */
const char *ucomm_ucx_version(void);

/** How much is logged. Each level includes those before it. */
enum {
    UCOMM_LOG_ERROR = 1,   /**< UCX reported an error. */
    UCOMM_LOG_WARNING = 2, /**< Something works worse than it should, such as a connection on a slower link. */
    UCOMM_LOG_INFO = 3     /**< Connections that come up, end or are turned away. */
};

/** Takes one log line, valid during the call. It may run on any thread, one at a time, and must not call libucomm. */
typedef void (*ucomm_log_callback)(int level, const char *line, void *arg);

/**
 * Sends the lines of libucomm and UCX, up to @p level, to @p callback, at most 100 a second. The setting is
 * process-wide, as UCX's log is. With a NULL callback, the default, nothing is logged.
 *
 * @return ::UCOMM_E_INVALID for an unknown level.
 */
int ucomm_set_log_callback(int level, ucomm_log_callback callback, void *arg);

/** Room for any numeric address that the library prints, with its port and terminator. */
#define UCOMM_ADDRESS_MAX 80

/**
 * Writes the address at which other hosts would reach this one, such as "192.0.2.7" or "[2001:db8::7]", so that
 * appending ":port" gives an address to connect to. Nothing is sent.
 *
 * @param interface_name The interface to ask about. NULL picks that of the default route, else any other that is up,
 *                       else loopback. IPv4 is preferred.
 * @param address        Receives the text.
 * @param capacity       Its size. ::UCOMM_ADDRESS_MAX is always enough.
 * @return ::UCOMM_E_NOT_FOUND if the interface is missing, down or without an address; ::UCOMM_E_TOO_SMALL.
 */
int ucomm_host_address(const char *interface_name, char *address, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
