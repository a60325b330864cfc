#include "topology/pci.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUS_FORMAT "%02x:%02x.%x"

void pci_format(char address[PCI_ADDRESS_MAX], unsigned domain, unsigned bus, unsigned device, unsigned function)
{
    snprintf(address, PCI_ADDRESS_MAX, "%04x:" BUS_FORMAT, domain, bus & 0xffU, device & 0xffU, function & 0xfU);
}

int pci_compare(const char *left, const char *right)
{
    int longer = (int)strlen(left) - (int)strlen(right);
    return longer != 0 ? longer : strcmp(left, right);
}

static bool read_hex(const char **text, unsigned *value)
{
    char *end;
    unsigned long long number = strtoull(*text, &end, 16);
    bool is_valid = isxdigit((unsigned char)**text) && number <= UINT32_MAX;
    *value = (unsigned)number;
    *text = end;
    return is_valid;
}

static bool read_hex_after(char mark, const char **text, unsigned *value)
{
    const char *rest = *text + 1;
    if (**text != mark || !read_hex(&rest, value)) {
        return false;
    }
    *text = rest;
    return true;
}

bool pci_parse(const char *text, char address[PCI_ADDRESS_MAX])
{
    unsigned numbers[3];
    if (!read_hex(&text, &numbers[0]) || !read_hex_after(':', &text, &numbers[1])) {
        return false;
    }
    bool has_domain = read_hex_after(':', &text, &numbers[2]);
    unsigned bus = numbers[has_domain ? 1 : 0];
    unsigned device = numbers[has_domain ? 2 : 1];
    unsigned function = 0;
    read_hex_after('.', &text, &function);
    if (*text != '\0' || bus > 0xff || device > 0x1f || function > 7) {
        return false;
    }
    if (has_domain) {
        pci_format(address, numbers[0], bus, device, function);
    } else {
        snprintf(address, PCI_ADDRESS_MAX, BUS_FORMAT, bus, device, function);
    }
    return true;
}

bool pci_matches(const char *address, const char *wanted)
{
    return strcmp(address, wanted) == 0 || strcmp(strchr(address, ':') + 1, wanted) == 0;
}
