/* MPI_Alloc_mem(), and the memory of MPI_Win_allocate(). In the shared heap, the engine and the
 * node's other ranks reach it without a system call. */
#include "client/mpi/window/window.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT_KEY "mpi_minimum_memory_alignment"

/* A library's new window is in practice zeroed, or out of reach until its rank next calls MPI. So
 * coarray programs get away with reading a descriptor that its image has yet to clear. */
#define ZEROED_BYTES (64 * LG_KIB)

static size_t alignment_of(MPI_Info info)
{
    char text[32];
    int found = 0;

    if (info != MPI_INFO_NULL)
        PMPI_Info_get(info, ALIGNMENT_KEY, sizeof(text) - 1, text, &found);

    size_t asked = found ? strtoull(text, nullptr, 10) : 0;

    return asked & (asked - 1) ? LG_LINE : lg_max(asked, LG_LINE);
}

static void *from_heap(MPI_Aint bytes, size_t alignment)
{
    void *memory;

    return alignment == LG_LINE && !lugger_alloc(lg_mpi.job, bytes, &memory) ? memory : nullptr;
}

void *lg_mpi_memory_new(MPI_Aint bytes, MPI_Info info)
{
    const size_t alignment = alignment_of(info);
    void *memory = from_heap(bytes, alignment);

    if (!memory && posix_memalign(&memory, alignment, bytes))
        return nullptr;
    return memset(memory, 0, lg_min(bytes, ZEROED_BYTES));
}

void lg_mpi_memory_free(void *memory)
{
    if (lg_session_owns(lg_mpi.job, memory))
        lugger_free(lg_mpi.job, memory);
    else
        free(memory);
}

int lg_MPI_Alloc_mem(MPI_Aint bytes, MPI_Info info, void *address)
{
    void *memory =
        lg_mpi.job && bytes > 0 && address ? from_heap(bytes, alignment_of(info)) : nullptr;

    if (!memory)
        return lg_pmpi.Alloc_mem(bytes, info, address);
    *(void **)address = memory;
    return MPI_SUCCESS;
}

int lg_MPI_Free_mem(void *memory)
{
    if (!lg_mpi.job || !lg_session_owns(lg_mpi.job, memory))
        return lg_pmpi.Free_mem(memory);
    if (!lugger_free(lg_mpi.job, memory))
        return MPI_SUCCESS;
    return lg_mpi_raise_on(MPI_COMM_WORLD, lg_mpi_error(MPI_ERR_BASE, "%s", lugger_last_error()));
}
