/* PCI addresses are kept as text in one spelling, "0000:3b:00.0". */
#ifndef UCOMM_TOPOLOGY_PCI_H
#define UCOMM_TOPOLOGY_PCI_H

#include <stdbool.h>

#define PCI_ADDRESS_MAX 20

void pci_format(char address[PCI_ADDRESS_MAX], unsigned domain, unsigned bus, unsigned device, unsigned function);

int pci_compare(const char *left, const char *right);

/* Takes [DOMAIN:]BUS:DEVICE[.FUNCTION]. Without a domain it gives "3b:00.0", the end of that address in any domain. */
bool pci_parse(const char *text, char address[PCI_ADDRESS_MAX]);

/* `wanted` is from pci_parse(). */
bool pci_matches(const char *address, const char *wanted);

#endif
