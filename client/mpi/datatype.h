/* Datatypes, flattened at their first use and kept until the library destroys them. */
#pragma once

#include "client/mpi/handles.h"
#include "client/mpi/layer.h"

struct lg_mpi_type {
    uint64_t size; /* Packed bytes in an element. */
    int64_t extent;
    int64_t low;   /* Its true lower bound. */
    bool is_block; /* An element is one block, which starts at `low`. */
    bool is_dense; /* And so is any number of them. */
    bool is_predefined;
    lg_ref layout; /* In the heap. Every type has one. */
    uint64_t references;

    /* The predefined type that it consists of, or MPI_DATATYPE_NULL if there are several or none.
     * A pair such as MPI_DOUBLE_INT counts as one, and its packed form has no padding. */
    MPI_Datatype element;
    uint32_t element_bytes;
};

extern struct lg_handles lg_mpi_types;

int lg_mpi_type_learn(MPI_Datatype handle, struct lg_mpi_type **type);

/* The result lasts until the wrapper returns; hold it for longer. Gives MPI_ERR_TYPE for a null or
 * uncommitted type. */
static inline int lg_mpi_type_find(MPI_Datatype handle, struct lg_mpi_type **type)
{
    *type = lg_handles_find(&lg_mpi_types, lg_mpi_key(handle));
    return lg_likely(*type) ? MPI_SUCCESS : lg_mpi_type_learn(handle, type);
}

void lg_mpi_type_destroy(struct lg_mpi_type *type);

/* Both take nullptr. */
static inline struct lg_mpi_type *lg_mpi_type_hold(struct lg_mpi_type *type)
{
    if (type && !type->is_predefined)
        lg_mpi_add(&type->references, 1);
    return type;
}

static inline void lg_mpi_type_release(struct lg_mpi_type *type)
{
    if (type && !type->is_predefined && !lg_mpi_add(&type->references, -1))
        lg_mpi_type_destroy(type);
}

/* `count` elements at `address`, unchecked. The result has a layout only if it needs one. */
static inline struct lg_buffer lg_mpi_buffer(const struct lg_mpi_type *type, uint64_t address,
                                             uint64_t count)
{
    if (lg_likely(type->is_dense) || count <= type->is_block)
        return (struct lg_buffer){address + (uint64_t)type->low, count * type->size, 0};
    return (struct lg_buffer){address, count * type->size, type->layout};
}

/* The buffer, count and datatype arguments of a call. */
struct lg_mpi_data {
    struct lg_buffer buffer;
    struct lg_mpi_type *type;
};

int lg_mpi_data_check(const void *address, MPI_Count count, MPI_Datatype handle,
                      struct lg_mpi_data *data);

/* Checks them, and gives MPI_ERR_COUNT, MPI_ERR_TYPE or MPI_ERR_BUFFER. */
static inline int lg_mpi_data(const void *address, MPI_Count count, MPI_Datatype handle,
                              struct lg_mpi_data *data)
{
    struct lg_mpi_type *type = lg_handles_find(&lg_mpi_types, lg_mpi_key(handle));

    if (lg_unlikely(!type || !address || ((uint64_t)count | type->size) > INT32_MAX))
        return lg_mpi_data_check(address, count, handle, data);
    *data = (struct lg_mpi_data){lg_mpi_buffer(type, (uintptr_t)address, (uint64_t)count), type};
    return MPI_SUCCESS;
}

/* Copy packed bytes out of and into a buffer of this process. */
void lg_mpi_pack(const struct lg_buffer *buffer, void *out);
void lg_mpi_unpack(const struct lg_buffer *buffer, const void *in, size_t bytes);

void lg_mpi_types_start(void);
void lg_mpi_types_end(void);
