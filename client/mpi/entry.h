/* What the preload (client/preload) asks of a layer, the module lugger-LAYER-ABI.so.
 *
 * A layer is linked against no MPI and exports only lg_mpi_attach(). The preload loads it at the
 * program's first MPI call, with RTLD_NOW, after it has made the MPI library's symbols global. So a
 * layer may use the library's data and unwrapped functions directly. It must take two kinds of
 * function from `find`: those that it wraps, whose MPI_ and PMPI_ names both lead back to it, and
 * those that some library of the ABI lacks. */
#pragma once

struct lg_mpi_entry {
    const char *name; /* Such as "Send". The preload has stubs only for the names in its lists. */
    void *wrapper;
};

/* The library's own definition of a symbol such as "PMPI_Send", or nullptr. */
typedef void *lg_mpi_find_fn(const char *symbol, void *library);

/* Runs once, before any wrapper and perhaps before MPI_Init(). `find` and `library` stay valid.
 * Returns the wrappers, up to one without a name. */
__attribute__((visibility("default"))) const struct lg_mpi_entry *
lg_mpi_attach(lg_mpi_find_fn *find, void *library);
