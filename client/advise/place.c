#include "client/advise/place.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

#define LONGEST_CALL_BYTES 7

static const char *const mpi_prefixes[] = {"libmpi", "libfmpich", "libopen-", "libmca_",
                                           "mca_",   "lugger-",   nullptr};

/* Libraries that touch a buffer on behalf of a line that says so. */
static const char *const runtime_prefixes[] = {
    "libc.so",     "libc-",     "libm.so",  "libm-",   "libmvec",  "libpthread",  "libstdc++",
    "libgfortran", "libifcore", "libintlc", "libirc",  "libblas",  "libopenblas", "liblapack",
    "libmkl",      "libfftw",   "libasan",  "libtsan", "ld-linux", nullptr};

struct object {
    uint64_t address;
    const char *path; /* "" for the program itself. */
    uint64_t bias, code_start;
};

static char *names;
static uint32_t name_bytes;

static int search_object(struct dl_phdr_info *info, size_t, void *arg)
{
    struct object *object = arg;

    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        const uint64_t start = info->dlpi_addr + part->p_vaddr;

        if (part->p_type == PT_LOAD && part->p_flags & PF_X && part->p_flags & PF_R &&
            object->address - start < part->p_memsz) {
            *object = (struct object){object->address, info->dlpi_name, info->dlpi_addr, start};
            return 1;
        }
    }
    return 0;
}

static bool find_object(uint64_t address, struct object *object)
{
    *object = (struct object){.address = address};
    return dl_iterate_phdr(search_object, object);
}

static bool is_among(const struct object *object, const char *const *prefixes)
{
    const char *name = basename(object->path);

    for (; *prefixes; prefixes++)
        if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

bool lg_place_is_mpi(uint64_t address)
{
    struct object object;

    return find_object(address, &object) && is_among(&object, mpi_prefixes);
}

static bool is_library(const struct object *object)
{
    return is_among(object, mpi_prefixes) || is_among(object, runtime_prefixes);
}

static bool follows_a_call(const struct object *object)
{
    const uint8_t *code = (const uint8_t *)object->address;

    if (object->address - object->code_start < LONGEST_CALL_BYTES)
        return false;
#if defined(__x86_64__)
    for (int length = 2; length <= LONGEST_CALL_BYTES; length++)
        if (code[-length] == 0xff && (code[1 - length] & 0x38) == 0x10)
            return true;
    return code[-5] == 0xe8;
#else
    uint32_t instruction;

    memcpy(&instruction, code - sizeof(instruction), sizeof(instruction));
    return instruction >> 26 == 0x25 || (instruction & 0xfffffc1f) == 0xd63f0000; /* BL, BLR */
#endif
}

static bool is_return_to_program(uint64_t address)
{
    struct object object;

    return find_object(address, &object) && !is_library(&object) && follows_a_call(&object);
}

/* The thread has long moved on, so nothing can unwind it. The nearest return address in the copy of
 * its stack is exact for a leaf such as memcpy(), and a good guess for deeper calls. */
static uint64_t find_access(const struct lg_snapshot *snapshot)
{
    struct object object;

    if (!find_object(snapshot->ip, &object) || !is_library(&object))
        return snapshot->ip;
    if (is_return_to_program(snapshot->link))
        return snapshot->link - 1;
    for (uint32_t i = 0; i < snapshot->words; i++)
        if (is_return_to_program(snapshot->stack[i]))
            return snapshot->stack[i] - 1;
    return snapshot->ip;
}

/* The function that a direct call before this return address goes to, or 0. */
static uint64_t callee_of(uint64_t address)
{
    int32_t word;

    if (!is_return_to_program(address))
        return 0;
    memcpy(&word, (const char *)address - sizeof(word), sizeof(word));
#if defined(__x86_64__)
    return ((const uint8_t *)address)[-5] == 0xe8 ? address + word : 0;
#else
    return (uint32_t)word >> 26 == 0x25 ? address - 4 + ((int32_t)((uint32_t)word << 6) >> 4) : 0;
#endif
}

uint64_t lg_place_of_access(const struct lg_snapshot *snapshot, uint64_t *caller)
{
    const uint64_t access = find_access(snapshot);
    const uint64_t function =
        snapshot->words ? (uintptr_t)_Unwind_FindEnclosingFunction((void *)(access + 1)) : 0;

    *caller = function && callee_of(snapshot->link) == function ? snapshot->link - 1 : 0;
    for (uint32_t i = 0; function && !*caller && i < snapshot->words; i++)
        if (callee_of(snapshot->stack[i]) == function)
            *caller = snapshot->stack[i] - 1;
    return access;
}

static uint32_t add_name(const char *name)
{
    const uint32_t at = name_bytes, bytes = (uint32_t)strlen(name) + 1;
    char *grown;

    for (uint32_t i = 0; i < name_bytes; i += strlen(names + i) + 1)
        if (strcmp(names + i, name) == 0)
            return i;
    grown = realloc(names, at + bytes);
    if (!grown)
        return LG_PROFILE_NONE;
    names = grown;
    memcpy(names + at, name, bytes);
    name_bytes += bytes;
    return at;
}

struct lg_profile_place lg_place_describe(uint64_t address)
{
    struct object object;
    char path[PATH_MAX];

    if (!find_object(address, &object))
        return (struct lg_profile_place){address, LG_PROFILE_NONE};
    return (struct lg_profile_place){
        address - object.bias,
        add_name(realpath(object.path[0] ? object.path : "/proc/self/exe", path) ? path
                                                                                 : object.path)};
}

const char *lg_place_names(uint32_t *bytes)
{
    *bytes = name_bytes;
    return names;
}
