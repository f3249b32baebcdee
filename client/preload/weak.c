#include "client/preload/weak.h"

#include "client/preload/objects.h"
#include "client/preload/stub.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define ADDRESS_IN_TABLE R_X86_64_GLOB_DAT
#else
#define ADDRESS_IN_TABLE R_AARCH64_GLOB_DAT
#endif

/* Collects one reference at a time: dlopen() may not be called inside dl_iterate_phdr(). */
struct search {
    unsigned skip; /* References that were found to be right. */
    unsigned seen;
    const char **slot;
    const char *symbol;
    bool read_only;
};

static const ElfW(Phdr) * find_segment(const struct dl_phdr_info *object, uint32_t type)
{
    for (unsigned i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == type)
            return &object->dlpi_phdr[i];
    return nullptr;
}

static void *pointer(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static uintptr_t dynamic_value(const ElfW(Dyn) * entry, ElfW(Sxword) tag)
{
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & ~((uintptr_t)getpagesize() - 1);
}

/* The dynamic linker protects only whole pages. */
static bool is_read_only(const struct dl_phdr_info *object, uintptr_t address)
{
    const ElfW(Phdr) *relro = find_segment(object, PT_GNU_RELRO);
    const uintptr_t start = relro ? object->dlpi_addr + relro->p_vaddr : 0;

    return relro && address >= page_of(start) && address < page_of(start + relro->p_memsz);
}

static int search_object(struct dl_phdr_info *object, size_t, void *arg)
{
    const ElfW(Phdr) *segment = find_segment(object, PT_DYNAMIC);
    struct search *search = arg;

    /* Only in a writable segment has the dynamic linker made the addresses absolute. */
    if (!segment || !(segment->p_flags & PF_W))
        return 0;

    const ElfW(Dyn) *dynamic = pointer(object->dlpi_addr + segment->p_vaddr);
    const ElfW(Rela) *relocations = pointer(dynamic_value(dynamic, DT_RELA));
    const ElfW(Sym) *symbols = pointer(dynamic_value(dynamic, DT_SYMTAB));
    const char *names = pointer(dynamic_value(dynamic, DT_STRTAB));
    const size_t count = dynamic_value(dynamic, DT_RELASZ) / sizeof(*relocations);

    for (size_t i = dynamic_value(dynamic, DT_RELACOUNT); i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        const char **slot = pointer(object->dlpi_addr + relocations[i].r_offset);

        if (ELF64_R_TYPE(relocations[i].r_info) != ADDRESS_IN_TABLE || *slot < lg_stub_code ||
            *slot >= lg_stub_code_end || ELF64_ST_BIND(symbol->st_info) != STB_WEAK ||
            symbol->st_shndx != SHN_UNDEF || search->seen++ < search->skip)
            continue;
        search->slot = slot;
        search->symbol = names + symbol->st_name;
        search->read_only = is_read_only(object, (uintptr_t)slot);
        return 1;
    }
    return 0;
}

static bool clear(const char **slot, bool read_only)
{
    void *page = pointer(page_of((uintptr_t)slot));

    if (read_only && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) != 0)
        return false;
    *slot = nullptr;
    if (read_only)
        mprotect(page, getpagesize(), PROT_READ);
    return true;
}

void lg_weak_references_correct(void)
{
    for (struct search search = {}; dl_iterate_phdr(search_object, &search); search.seen = 0)
        if (lg_objects_find_for(search.slot, search.symbol) ||
            !clear(search.slot, search.read_only))
            search.skip++;
}
