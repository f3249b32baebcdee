#include "client/mpi/entry.h"

#include "client/mpi/window/window.h"

struct lg_pmpi lg_pmpi;
struct lg_mpi lg_mpi;
thread_local int lg_mpi_depth;

static lg_mpi_find_fn *finder;
static void *native_library;

void *lg_mpi_find(const char *symbol)
{
    return finder(symbol, native_library);
}

#define ENTRY(name) {#name, (void *)lg_MPI_##name},
#define FIND(name) lg_pmpi.name = (typeof(lg_pmpi.name))lg_mpi_find("PMPI_" #name);

const struct lg_mpi_entry *lg_mpi_attach(lg_mpi_find_fn *find, void *library)
{
    static const struct lg_mpi_entry entries[] = {
        {"Win_correct_attribute", (void *)lg_mpi_window_correct_attribute},
        LG_MPI_OWN_FUNCTIONS(ENTRY){}};

    finder = find;
    native_library = library;
    LG_MPI_OWN_FUNCTIONS(FIND)
    return entries;
}
