/* The cache of flattened types. An attribute takes a derived type out before its handle is reused.
 */
#include "client/mpi/datatype.h"

#include "client/mpi/flatten.h"

#include <stdlib.h>
#include <string.h>

struct lg_handles lg_mpi_types = LG_HANDLES_INITIALIZER;

static int keyval;

static const struct lg_layout *layout_at(lg_ref ref)
{
    return lg_at(lg_mpi.heap, ref);
}

void lg_mpi_type_destroy(struct lg_mpi_type *type)
{
    if (lg_mpi.heap)
        lg_heap_free(lg_mpi.heap, type->layout, layout_at(type->layout)->bytes);
    free(type);
}

static int delete_attribute(MPI_Datatype handle, int, void *type, void *)
{
    lg_handles_remove(&lg_mpi_types, lg_mpi_key(handle));
    lg_mpi_type_release(type);
    return MPI_SUCCESS;
}

/* Only the library knows whether a type is committed, and it checks a send to nobody as well. */
static bool library_accepts(MPI_Datatype handle, int count)
{
    return lg_pmpi.Send(&count, count, handle, MPI_PROC_NULL, 0, lg_mpi.quiet) == MPI_SUCCESS;
}

static struct lg_mpi_type *new_type(const struct lg_flat_type *flat)
{
    const struct lg_layout *layout = flat->layout;
    struct lg_mpi_type *type = malloc(sizeof(*type));
    const lg_ref ref = type ? lg_heap_alloc(lg_mpi.heap, layout->bytes) : 0;
    int element_bytes = 0;

    if (!ref) {
        free(type);
        return nullptr;
    }
    memcpy(lg_at(lg_mpi.heap, ref), layout, layout->bytes);
    if (flat->element != MPI_DATATYPE_NULL)
        PMPI_Type_size(flat->element, &element_bytes);
    *type =
        (struct lg_mpi_type){.size = layout->size,
                             .extent = layout->extent,
                             .low = layout->low,
                             .is_block = layout->blocks <= 1,
                             .is_dense = !layout->size || (layout->blocks == 1 &&
                                                           layout->extent == (int64_t)layout->size),
                             .is_predefined = flat->is_predefined,
                             .layout = ref,
                             .references = 1,
                             .element = flat->element,
                             .element_bytes = (uint32_t)element_bytes};
    return type;
}

int lg_mpi_type_learn(MPI_Datatype handle, struct lg_mpi_type **type)
{
    struct lg_flat_type flat;

    if (handle == MPI_DATATYPE_NULL || !library_accepts(handle, 1))
        return lg_mpi_error(MPI_ERR_TYPE, "a datatype is null, invalid or not committed");
    const int rc = lg_mpi_flatten(handle, &flat);

    if (rc == -ENOMEM)
        return lg_mpi_failure(rc);
    if (rc)
        return lg_mpi_error(MPI_ERR_TYPE,
                            "a datatype nests more than %d deep, spans more than 63 bits or has an "
                            "unknown constructor; run the program without lugger",
                            LG_LAYOUT_MOST_DEPTH);
    struct lg_mpi_type *made = new_type(&flat);

    free(flat.layout);
    if (!made)
        return lg_mpi_failure(-ENOMEM);
    *type = lg_handles_add(&lg_mpi_types, lg_mpi_key(handle), made);
    if (*type != made) /* Another thread was first. */
        lg_mpi_type_destroy(made);
    else if (!made->is_predefined)
        PMPI_Type_set_attr(handle, keyval, made);
    return *type ? MPI_SUCCESS : lg_mpi_failure(-ENOMEM);
}

int lg_mpi_data_check(const void *address, MPI_Count count, MPI_Datatype handle,
                      struct lg_mpi_data *data)
{
    struct lg_mpi_type *type;
    int64_t bytes;

    if (count < 0)
        return lg_mpi_error(MPI_ERR_COUNT, "the count %lld is negative", (long long)count);
    int rc = lg_mpi_type_find(handle, &type);

    /* MPICH takes any type for no elements. */
    if (rc == MPI_ERR_TYPE && !count && library_accepts(handle, 0))
        rc = lg_mpi_type_find(MPI_BYTE, &type);
    if (rc != MPI_SUCCESS)
        return rc;
    if (ckd_mul(&bytes, count, type->size))
        return lg_mpi_error(MPI_ERR_COUNT, "%lld elements exceed 63 bits", (long long)count);
    if (!address && bytes && !type->low)
        return lg_mpi_error(MPI_ERR_BUFFER, "a buffer is NULL");
    *data = (struct lg_mpi_data){lg_mpi_buffer(type, (uintptr_t)address, (uint64_t)count), type};
    return MPI_SUCCESS;
}

void lg_mpi_pack(const struct lg_buffer *buffer, void *out)
{
    lg_memory_read(&lg_session_rank(lg_mpi.job)->memory, buffer, 0, out, buffer->bytes);
}

void lg_mpi_unpack(const struct lg_buffer *buffer, const void *in, size_t bytes)
{
    lg_memory_write(&lg_session_rank(lg_mpi.job)->memory, buffer, 0, in, bytes);
}

void lg_mpi_types_start(void)
{
    lg_mpi_flatten_start(lg_mpi_find);
    PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, delete_attribute, &keyval, nullptr);
}

static void free_if_predefined(void *object)
{
    struct lg_mpi_type *type = object;

    if (type->is_predefined)
        free(type);
}

void lg_mpi_types_end(void)
{
    lg_handles_clear(&lg_mpi_types, free_if_predefined);
    PMPI_Type_free_keyval(&keyval);
}
