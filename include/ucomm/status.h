/**
 * @file
 * Statuses, and the text that explains them.
 */
#ifndef UCOMM_STATUS_H
#define UCOMM_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Calls return ::UCOMM_OK or a negative status. Only a programming error or a lack of resources fails a call that takes
 * a callback: trouble with a connection always comes through the callback.
 *
 * A receive also ends ::UCOMM_E_CANCELED when the sender withdraws the message that it had matched. So unless you have
 * canceled it yourself, a receive loop receives again: that gives ::UCOMM_E_STATE if the endpoint is closing.
 */
enum {
    UCOMM_OK = 0,                /**< Success. */
    UCOMM_E_INVALID = -1,        /**< A bad argument, address or setting. */
    UCOMM_E_STATE = -2,          /**< Not allowed now, such as running a worker from its own callback. */
    UCOMM_E_UNSUPPORTED = -3,    /**< Not in this build, or not on this machine. */
    UCOMM_E_NO_RESOURCE = -4,    /**< Out of memory or descriptors, or past a stated limit. */
    UCOMM_E_NOT_FOUND = -5,      /**< No such operation, message, handler, host name or interface. */
    UCOMM_E_BUSY = -6,           /**< Still in use, or too late to cancel. */
    UCOMM_E_ADDRESS_IN_USE = -7, /**< Another socket has the port. */
    UCOMM_E_REFUSED = -8,        /**< Nothing listens there, or the peer said no. */
    UCOMM_E_UNREACHABLE = -9,    /**< No route to the peer, or none of the permitted links came up. */
    UCOMM_E_PROTOCOL = -10,      /**< The peer is not a libucomm that we can talk to. */
    UCOMM_E_TIMEOUT = -11,       /**< The deadline passed. */
    UCOMM_E_CANCELED = -12,      /**< Ended by a cancel, a close, the worker's destruction or a withdrawal. */
    UCOMM_E_CLOSED = -13,        /**< The peer closed in good order, and nothing is left to receive. */
    UCOMM_E_PEER_LOST = -14,     /**< The connection broke: the peer died, was cut off, or a transfer was abandoned. */
    UCOMM_E_TOO_SMALL = -15,     /**< `result->length` is the size needed. By default the message stays queued. */
    UCOMM_E_DEVICE = -16,        /**< CUDA reported an error. */
    UCOMM_E_DENIED = -17,        /**< The region does not give the right to that access. */
    UCOMM_E_REVOKED = -18        /**< The key has been revoked, or was not exported by that worker. */
};

/** Returns a few words for any status, known or not. The text is static. Safe from any thread. */
const char *ucomm_strerror(int status);

/**
 * Returns the cause of this thread's last failed call, as a sentence. The text is the library's, and the thread's next
 * failed call overwrites it.
 */
const char *ucomm_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
