#include "base/loaded_library.h"

#include "base/text.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *at(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): the loader gives addresses as numbers */
}

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *library, Elf64_Word type)
{
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        if (library->dlpi_phdr[i].p_type == type) {
            return &library->dlpi_phdr[i];
        }
    }
    return NULL;
}

static Elf64_Dyn *find_entry(const struct dl_phdr_info *library, Elf64_Sxword tag)
{
    Elf64_Dyn *entry = at(library->dlpi_addr + find_segment(library, PT_DYNAMIC)->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry->d_tag == tag ? entry : NULL;
}

/* On most processors, but not all, the loader has already made the address absolute. */
static const void *find_table(const struct dl_phdr_info *library, Elf64_Sxword tag)
{
    Elf64_Addr address = find_entry(library, tag)->d_un.d_ptr;
    return at(address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

/* After relocating a library, the loader makes the whole pages of its PT_GNU_RELRO segment read-only. */
static bool overwrite(const struct dl_phdr_info *library, uintptr_t address, uint64_t value)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = address & -page_size;
    const Elf64_Phdr *relro = find_segment(library, PT_GNU_RELRO);
    uintptr_t start = relro != NULL ? library->dlpi_addr + relro->p_vaddr : 0;
    bool is_read_only = relro != NULL && page >= (start & -page_size) && page + page_size <= start + relro->p_memsz;
    if (mprotect(at(page), page_size, PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    memcpy(at(address), &value, sizeof value);
    if (is_read_only) {
        mprotect(at(page), page_size, PROT_READ);
    }
    return true;
}

bool library_is_named(const struct dl_phdr_info *library, const char *start)
{
    const char *slash = strrchr(library->dlpi_name, '/');
    return text_starts_with(slash != NULL ? slash + 1 : library->dlpi_name, start);
}

/* Until a lazy call is first made, its entry points into the library's own code, which lies below the entry. */
static bool leads_to(const struct dl_phdr_info *library, uintptr_t entry, uintptr_t function)
{
    uintptr_t target = *(const uintptr_t *)at(entry);
    return target == function || (target >= library->dlpi_addr && target < entry);
}

static bool redirect_in_table(const struct dl_phdr_info *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag,
                              const char *name, uintptr_t usual, uintptr_t function)
{
    const Elf64_Dyn *size = find_entry(library, size_tag);
    if (size == NULL) {
        return false;
    }
    const Elf64_Rela *relocations = find_table(library, table_tag);
    const Elf64_Sym *symbols = find_table(library, DT_SYMTAB);
    const char *names = find_table(library, DT_STRTAB);
    bool is_done = false;
    for (size_t i = 0; i < size->d_un.d_val / sizeof *relocations; i++) {
        uintptr_t entry = library->dlpi_addr + relocations[i].r_offset;
        if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, name) == 0 &&
            (usual == 0 || leads_to(library, entry, usual))) {
            is_done = overwrite(library, entry, function);
        }
    }
    return is_done;
}

/* Which of the two tables has the call depends on how the library was compiled. */
bool library_redirect(const struct dl_phdr_info *library, const char *name, uintptr_t usual, uintptr_t function)
{
    bool is_done = redirect_in_table(library, DT_JMPREL, DT_PLTRELSZ, name, usual, function);
    return redirect_in_table(library, DT_RELA, DT_RELASZ, name, usual, function) || is_done;
}

static void drop_functions(const struct dl_phdr_info *library, Elf64_Sxword size_tag)
{
    Elf64_Dyn *size = find_entry(library, size_tag);
    if (size != NULL) {
        overwrite(library, (uintptr_t)&size->d_un.d_val, 0);
    }
}

void library_drop_constructors_and_destructors(const struct dl_phdr_info *library)
{
    drop_functions(library, DT_INIT_ARRAYSZ);
    drop_functions(library, DT_FINI_ARRAYSZ);
}
