// A client and a server whose contexts have settings of their own.
#ifndef TEST_SECURITY_SIDES_H
#define TEST_SECURITY_SIDES_H

#include "certificates.h"
#include "support/settings.h"
#include "support/stepped.h"

#define THE_SECRET "c0ffee-c0ffee-c0ffee-c0ffee-c0ffee"
#define ANOTHER_SECRET "c0ffee-c0ffee-c0ffee-c0ffee-c0ffef"

#define SECRET WITH({"secret", THE_SECRET})
#define WRONG_SECRET WITH({"secret", ANOTHER_SECRET})
#define NO_SECRET WITH({"secret", "none"})

// Settings for WITH(), of a side that shows that certificate and trusts that CA.
#define SHOWING(own, ca)                                                                                               \
    {"certificate-file", (own).file}, {"key-file", (own).key_file},                                                    \
    {                                                                                                                  \
        "ca-file", (ca).file                                                                                           \
    }

// Opens the two workers. The server does not listen yet.
void sides_prepare(stepped *s, const setup *given, const ucomm_context_options *client,
                   const ucomm_context_options *server);

// The same, and the server listens on 127.0.0.1.
void sides_listen(stepped *s, const setup *given, const ucomm_context_options *client,
                  const ucomm_context_options *server);

// Connects a new `near` on each side.
void sides_connect_to(stepped *s, const char *address);

// Moves a pattern from the client to the server, and back.
void sides_assert_transfers(stepped *s, size_t size);

#endif
