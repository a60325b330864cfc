/* What store_server offers. The header of each request is the key. */
#ifndef EXAMPLES_STORE_H
#define EXAMPLES_STORE_H

enum {
    STORE_KEY_MAX = 56,
    STORE_VALUE_MAX = 960
};

/* The ids of the handlers. */
enum {
    STORE_PUT = 1, /* The payload is the value. The reply is empty, and means that the value is stored. */
    STORE_GET = 2  /* The reply is the value. */
};

/* Why a call has failed, in ucomm_result::code. */
enum {
    STORE_BAD_REQUEST = 1,
    STORE_NO_SUCH_KEY = 2,
    STORE_FULL = 3,
    STORE_SERVER_ERROR = 4
};

#endif
