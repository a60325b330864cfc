/* Changes to the loader's tables for a shared library that has been loaded and relocated. */
#ifndef UCOMM_BASE_LOADED_LIBRARY_H
#define UCOMM_BASE_LOADED_LIBRARY_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* Whether its file name begins with `start`. */
bool library_is_named(const struct dl_phdr_info *library, const char *start);

/* Redirects the library's calls of `name` to `function`: those that lead to `usual`, or all if that is 0. Returns false
 * if there are none, or its table is read-only. */
bool library_redirect(const struct dl_phdr_info *library, const char *name, uintptr_t usual, uintptr_t function);

void library_drop_constructors_and_destructors(const struct dl_phdr_info *library);

#endif
