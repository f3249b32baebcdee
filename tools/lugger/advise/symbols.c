#include "tools/lugger/advise/symbols.h"

#include "tools/lugger/advise/memory.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>

struct known {
    struct lg_source source;
    UT_hash_handle hh;
};

struct lg_object {
    char *path;
    Dwfl *session;
    Dwfl_Module *module; /* nullptr if the file cannot be read. */
    struct known *known;
    UT_hash_handle hh;
};

static struct lg_object *open_object(struct lg_symbols *symbols, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct lg_object *object;

    HASH_FIND_STR(symbols->objects, path, object);
    if (object)
        return object;
    object = lg_new(struct lg_object, 1);
    object->path = lg_printed("%s", path);
    object->session = lg_must(dwfl_begin(&callbacks));
    object->module = dwfl_report_elf(object->session, path, path, -1, 0, true);
    dwfl_report_end(object->session, nullptr, nullptr);
    HASH_ADD_KEYPTR(hh, symbols->objects, object->path, strlen(path), object);
    return object;
}

/* Cuts the parameters from "Grid::swap(int, void (*)(int)) const". */
static void cut_parameters(char *name)
{
    char *at = strrchr(name, ')');

    for (int depth = 0; at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return;
        }
    }
}

static char *demangle(const char *symbol)
{
    /* Wherever a C++ program runs there is this library, and lugger needs it nowhere else. */
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    char *(*function)(const char *, char *, size_t *, int *) =
        library ? (typeof(function))dlsym(library, "__cxa_demangle") : nullptr;
    char *name = function ? function(symbol, nullptr, nullptr, nullptr) : nullptr;

    if (name)
        cut_parameters(name);
    return name;
}

/* As the source has it: without a compiler's suffix such as ".part.0", or its mangling. */
static char *plain_name(const char *symbol)
{
    const char *procedure = strncmp(symbol, "__", 2) == 0 ? strstr(symbol, "_MOD_") : nullptr;
    const char *start = procedure ? procedure + strlen("_MOD_") : symbol;
    char *name = lg_printed("%.*s", (int)strcspn(start, ".@"), start);
    char *demangled = strncmp(name, "_Z", 2) == 0 ? demangle(name) : nullptr;

    if (!demangled)
        return name;
    free(name);
    return demangled;
}

static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);

    if (unit && dwarf_haspc(unit, address - *bias) == 1)
        return unit;
    /* Clang writes no table of address ranges. */
    for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) == 1)
            break;
    return unit;
}

static bool is_system_header(const char *file)
{
    return file && (strncmp(file, "/usr/include/", strlen("/usr/include/")) == 0 ||
                    strstr(file, "/include/c++/") || strstr(file, "/lib/gcc/"));
}

static void step_out_of_inlined(Dwarf_Die *unit, Dwarf_Die *scope, const char **file, int *line)
{
    Dwarf_Word index, number;
    Dwarf_Attribute value;
    Dwarf_Files *files;

    if (dwarf_getsrcfiles(unit, &files, nullptr) == 0 &&
        dwarf_formudata(dwarf_attr(scope, DW_AT_call_file, &value), &index) == 0 &&
        dwarf_formudata(dwarf_attr(scope, DW_AT_call_line, &value), &number) == 0) {
        *file = dwarf_filesrc(files, index, nullptr, nullptr);
        *line = (int)number;
    }
}

static char *label_of_call(Dwarf_Die *unit, Dwarf_Die *scope)
{
    const char *file = nullptr;
    int line = 0;

    step_out_of_inlined(unit, scope, &file, &line);
    return file ? lg_printed("%s:%d", basename(file), line) : nullptr;
}

static const char *name_of(Dwarf_Die *scope)
{
    Dwarf_Attribute value;
    const char *linked = dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &value));

    return linked && strncmp(linked, "_Z", 2) == 0 ? linked : dwarf_diename(scope);
}

/* Code inlined from std::vector or a fortified memcpy() belongs to the line that uses it. */
static const char *find_function(Dwarf_Die *unit, Dwarf_Addr address, const char **file,
                                 struct lg_source *source)
{
    Dwarf_Die *innermost = nullptr, *scopes = nullptr;
    const int count = dwarf_getscopes(unit, address, &innermost) > 0
                          ? dwarf_getscopes_die(innermost, &scopes)
                          : 0;
    const char *name = nullptr;

    for (int i = 0; i < count && !name; i++) {
        const int tag = dwarf_tag(&scopes[i]);

        if (tag == DW_TAG_inlined_subroutine && is_system_header(*file))
            step_out_of_inlined(unit, &scopes[i], file, &source->line);
        else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram)
            name = name_of(&scopes[i]);
        if (name && tag == DW_TAG_inlined_subroutine)
            source->inlined_at = label_of_call(unit, &scopes[i]);
    }
    free(innermost);
    free(scopes);
    return name;
}

static void look_up(Dwfl_Module *module, struct lg_source *source)
{
    const char *file = nullptr, *function = nullptr;
    Dwarf_Addr bias;
    Dwarf_Die *unit = find_unit(module, source->offset, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, source->offset - bias) : nullptr;
    GElf_Off within;
    GElf_Sym symbol;

    if (line && dwarf_lineno(line, &source->line) == 0) {
        file = dwarf_linesrc(line, nullptr, nullptr);
        function = find_function(unit, source->offset - bias, &file, source);
    }
    if (!function) {
        function = dwfl_module_addrinfo(module, source->offset, &within, &symbol, nullptr, nullptr,
                                        nullptr);
        function = function && within < symbol.st_size ? function : nullptr;
    }
    source->file = file && source->line > 0 ? lg_printed("%s", file) : nullptr;
    source->function = function ? plain_name(function) : nullptr;
}

const struct lg_source *lg_symbols_find(struct lg_symbols *symbols, const char *path,
                                        uint64_t offset)
{
    struct lg_object *object = open_object(symbols, path ? path : "");
    struct lg_source *source;
    struct known *known;

    HASH_FIND(hh, object->known, &offset, sizeof(offset), known);
    if (known)
        return &known->source;
    known = lg_new(struct known, 1);
    source = &known->source;
    *source = (struct lg_source){.object = path ? object->path : nullptr, .offset = offset};
    if (object->module)
        look_up(object->module, source);
    source->label = source->file ? lg_printed("%s:%d", basename(source->file), source->line)
                                 : lg_printed("%s%s0x%" PRIx64, basename(object->path),
                                              path ? "+" : "", offset);
    HASH_ADD(hh, object->known, source.offset, sizeof(offset), known);
    return source;
}

static void free_known(struct known *table)
{
    struct known *known = table;

    HASH_CLEAR(hh, table);
    for (struct known *next; known; known = next) {
        next = known->hh.next;
        free(known->source.label);
        free(known->source.file);
        free(known->source.inlined_at);
        free(known->source.function);
        free(known);
    }
}

void lg_symbols_free(struct lg_symbols *symbols)
{
    struct lg_object *object = symbols->objects;

    HASH_CLEAR(hh, symbols->objects);
    for (struct lg_object *next; object; object = next) {
        next = object->hh.next;
        free_known(object->known);
        dwfl_end(object->session);
        free(object->path);
        free(object);
    }
}
