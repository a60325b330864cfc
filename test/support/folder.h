// A folder of a test's own, for Unix sockets.
#ifndef TEST_FOLDER_H
#define TEST_FOLDER_H

#include <stddef.h>

// Makes an empty folder under /tmp. Like the other strings here, its path lasts until the test ends.
const char *folder_create(void);

// "FOLDER/NAME", and the same after "unix:".
const char *folder_path(const char *folder, const char *name);
const char *folder_address(const char *folder, const char *name);

size_t folder_count_files(const char *folder);

// Fails the test if a file is left in it.
void folder_remove(const char *folder);

#endif
