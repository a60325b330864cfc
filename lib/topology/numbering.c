/* What a GPU is called: CUDA's index for it, its PCI address or its UUID. */
#include "topology/machine.h"

#include "base/bytes.h"

#include <stdio.h>
#include <stdlib.h>

#define UUID_PREFIX "GPU-"

static void copy_trimmed(char *word, size_t capacity, const char *text, size_t length)
{
    length = text_unwrap(&text, length);
    text_copy_printable(word, capacity, text, length);
}

static bool is_number(const char *word)
{
    return word[0] != '\0' && text_is_made_of(word, TEXT_DIGITS);
}

static bool is_uuid(const char *word)
{
    return text_starts_with_any_case(word, UUID_PREFIX);
}

static bool has_uuid(const struct gpu *gpu, const char *start)
{
    return text_starts_with_any_case(gpu->uuid, start);
}

static bool has_address(const struct gpu *gpu, const char *address)
{
    return pci_matches(gpu->site.pci_address, address);
}

static bool has_index(const struct gpu *gpu, const char *number)
{
    return gpu->public.index == strtoll(number, NULL, 10);
}

typedef bool gpu_test(const struct gpu *gpu, const char *wanted);

/* Returns how many GPUs pass the test, and stores the last of them. */
static size_t search(const ucomm_topology *topology, gpu_test *passes, const char *wanted, struct gpu **found)
{
    size_t count = 0;
    for (size_t i = 0; i < topology->gpu_count; i++) {
        if (passes(&topology->gpus[i], wanted)) {
            *found = &topology->gpus[i];
            count++;
        }
    }
    return count;
}

static struct gpu *find_listed(ucomm_topology *topology, const char *entry)
{
    if (is_number(entry)) {
        unsigned long long position = strtoull(entry, NULL, 10);
        return position < topology->gpu_count ? &topology->gpus[position] : NULL;
    }
    struct gpu *gpu = NULL;
    return is_uuid(entry) && search(topology, has_uuid, entry, &gpu) == 1 ? gpu : NULL;
}

/* As in CUDA, the list ends before the first entry that names no GPU. Here it also ends before a repeated entry. */
static void number_from_list(ucomm_topology *topology, const char *list)
{
    for (int index = 0;; index++) {
        char entry[2 * CUDA_UUID_MAX];
        size_t length = strcspn(list, ",");
        copy_trimmed(entry, sizeof entry, list, length);
        struct gpu *gpu = find_listed(topology, entry);
        if (gpu == NULL || gpu->public.index >= 0) {
            return;
        }
        gpu->public.index = index;
        list += length + (list[length] == ',');
    }
}

/* A sandbox may hide the PCI bus from hwloc, and the driver's GPUs are then near nothing in particular. */
static int number_from_driver(ucomm_topology *topology, struct failure *failure)
{
    struct cuda_identity identity;
    for (int index = 0; cuda_identify(index, &identity); index++) {
        char address[PCI_ADDRESS_MAX];
        pci_format(address, identity.pci_domain, identity.pci_bus, identity.pci_device, 0);
        struct gpu *gpu = NULL;
        if (search(topology, has_address, address, &gpu) == 0 || gpu->public.index >= 0) {
            gpu = machine_add_gpu(topology);
            if (gpu == NULL) {
                return FAIL_NO_MEMORY(failure);
            }
            memcpy(gpu->site.pci_address, address, sizeof address);
        }
        gpu->public.index = index;
        memcpy(gpu->uuid, identity.uuid, sizeof gpu->uuid);
        memcpy(gpu->name, identity.name, sizeof gpu->name);
    }
    return UCOMM_OK;
}

int numbering_assign(ucomm_topology *topology, struct failure *failure)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (list != NULL) {
        snprintf(topology->visibility, sizeof topology->visibility, " with CUDA_VISIBLE_DEVICES=%s", list);
    }
    struct failure no_driver;
    if (topology->is_this_machine && cuda_initialise(0, &no_driver) == UCOMM_OK) {
        return number_from_driver(topology, failure);
    }
    if (list != NULL) {
        number_from_list(topology, list);
        return UCOMM_OK;
    }
    for (size_t i = 0; i < topology->gpu_count; i++) {
        topology->gpus[i].public.index = (int)i;
    }
    return UCOMM_OK;
}

static int fail_not_found(const ucomm_topology *topology, const char *name, struct failure *failure)
{
    size_t visible = 0;
    for (size_t i = 0; i < topology->gpu_count; i++) {
        visible += topology->gpus[i].public.index >= 0;
    }
    if (visible == topology->gpu_count) {
        return FAIL(failure, UCOMM_E_NOT_FOUND, "there is no GPU %s: the machine has %zu", name, visible);
    }
    return FAIL(failure, UCOMM_E_NOT_FOUND, "there is no GPU %s: the machine has %zu, and CUDA sees %zu%s", name,
                topology->gpu_count, visible, topology->visibility);
}

int numbering_find(const ucomm_topology *topology, const char *name, const ucomm_gpu **gpu, struct failure *failure)
{
    char word[2 * CUDA_UUID_MAX];
    copy_trimmed(word, sizeof word, name, strlen(name));
    char address[PCI_ADDRESS_MAX];
    struct gpu *found = NULL;
    size_t count;
    if (is_number(word)) {
        count = search(topology, has_index, word, &found);
    } else if (is_uuid(word)) {
        count = search(topology, has_uuid, word, &found);
    } else if (pci_parse(word, address)) {
        count = search(topology, has_address, address, &found);
    } else {
        return FAIL(failure, UCOMM_E_INVALID,
                    "\"%s\" names no GPU: give an index, a PCI address such as 0000:3b:00.0, or a UUID", word);
    }
    if (count == 0) {
        return fail_not_found(topology, word, failure);
    }
    if (count > 1) {
        return FAIL(failure, UCOMM_E_INVALID, "%zu GPUs fit \"%s\": give it in full, as in %s", count, word,
                    is_uuid(word) ? found->uuid : found->site.pci_address);
    }
    *gpu = &found->public;
    return UCOMM_OK;
}
