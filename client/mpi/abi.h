/* mpi.h, and what differs between the ABIs and between the releases that share one. */
#pragma once

#include <mpi.h>
#include <stdint.h>

/* LG_MPI_BOTH(DEFINE, Send, ...) expands DEFINE(Send, int, ...) and, where the ABI has large-count
 * calls, DEFINE(Send_c, MPI_Count, ...). */
#ifdef OPEN_MPI
#define LG_MPI_LARGE 0
#define LG_MPI_IF_LARGE(...)
#else
#define LG_MPI_LARGE 1
#define LG_MPI_IF_LARGE(...) __VA_ARGS__
#endif
#define LG_MPI_BOTH(DEFINE, name, ...)           \
    DEFINE(name, int __VA_OPT__(, ) __VA_ARGS__) \
    LG_MPI_IF_LARGE(DEFINE(name##_c, MPI_Count __VA_OPT__(, ) __VA_ARGS__))

/* A handle of any type as a number, which is never 0 for a valid one. */
#define lg_mpi_key(handle) ((uint64_t)(uintptr_t)(handle))

/* Sets all but MPI_ERROR. The private fields belong to the ABI; start.c checks them. */
static inline void lg_mpi_status_set(MPI_Status *status, int source, int tag, uint64_t bytes,
                                     bool cancelled)
{
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
#ifdef OPEN_MPI
    status->_ucount = bytes;
    status->_cancelled = cancelled;
#else
    status->count_lo = (int)bytes;
    status->count_hi_and_cancelled = (int)(bytes >> 32 << 1 | cancelled);
#endif
}

static inline uint64_t lg_mpi_status_bytes(const MPI_Status *status)
{
#ifdef OPEN_MPI
    return status->_ucount;
#else
    return (uint64_t)((uint32_t)status->count_hi_and_cancelled >> 1) << 32 |
           (uint32_t)status->count_lo;
#endif
}

static inline bool lg_mpi_status_is_cancelled(const MPI_Status *status)
{
#ifdef OPEN_MPI
    return status->_cancelled;
#else
    return status->count_hi_and_cancelled & 1;
#endif
}

/* The library at run time may be newer than the header. */
#if MPI_VERSION < 4
int PMPI_Comm_idup_with_info(MPI_Comm, MPI_Info, MPI_Comm *, MPI_Request *);
int PMPI_Psend_init(const void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info,
                    MPI_Request *);
int PMPI_Precv_init(void *, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info,
                    MPI_Request *);
int PMPI_Isendrecv(const void *, int, MPI_Datatype, int, int, void *, int, MPI_Datatype, int, int,
                   MPI_Comm, MPI_Request *);
int PMPI_Isendrecv_replace(void *, int, MPI_Datatype, int, int, int, int, MPI_Comm, MPI_Request *);
#endif

#if LG_MPI_LARGE && !defined(MPI_BUFFER_AUTOMATIC)
#define MPI_BUFFER_AUTOMATIC ((void *)-2)
int PMPI_Buffer_flush(void);
int PMPI_Buffer_iflush(MPI_Request *);
int PMPI_Comm_attach_buffer(MPI_Comm, void *, int);
int PMPI_Comm_attach_buffer_c(MPI_Comm, void *, MPI_Count);
int PMPI_Comm_detach_buffer(MPI_Comm, void *, int *);
int PMPI_Comm_detach_buffer_c(MPI_Comm, void *, MPI_Count *);
int PMPI_Comm_flush_buffer(MPI_Comm);
int PMPI_Comm_iflush_buffer(MPI_Comm, MPI_Request *);
int PMPI_Request_get_status_all(int, const MPI_Request *, int *, MPI_Status *);
int PMPI_Request_get_status_any(int, const MPI_Request *, int *, int *, MPI_Status *);
int PMPI_Request_get_status_some(int, const MPI_Request *, int *, int *, MPI_Status *);
#endif
