/* For libraries that are loaded at run time. */
#ifndef UCOMM_BASE_LIBRARY_H
#define UCOMM_BASE_LIBRARY_H

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

/* Stores the function of that name in a pointer of its own type. Returns false if there is none. */
static inline bool library_look_up(void *library, const char *name, void *function_pointer)
{
    void *symbol = dlsym(library, name);
    memcpy(function_pointer, &symbol, sizeof symbol);
    return symbol != NULL;
}

#endif
