#include "folder.h"

#include "check.h"
#include "scratch.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *folder_create(void)
{
    static const char pattern[] = "/tmp/ucomm-test-XXXXXX";
    char *path = scratch_copy(pattern, sizeof pattern);
    assert_non_null(mkdtemp(path));
    return path;
}

const char *folder_address(const char *folder, const char *name)
{
    size_t size = sizeof "unix:/" + strlen(folder) + strlen(name);
    char *address = scratch_allocate(size);
    snprintf(address, size, "unix:%s/%s", folder, name);
    return address;
}

const char *folder_path(const char *folder, const char *name)
{
    return folder_address(folder, name) + strlen("unix:");
}

size_t folder_count_files(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    assert_true(count >= 2);
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free((void *)entries);
    return (size_t)count - 2;
}

void folder_remove(const char *folder)
{
    if (rmdir(folder) != 0) {
        fail_at(HERE, "%zu files are left in %s", folder_count_files(folder), folder);
    }
}
