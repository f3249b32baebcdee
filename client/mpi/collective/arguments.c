/* Checks the arguments of collectives. */
#include "client/mpi/collective/collective.h"

int lg_mpi_check_root(const struct lg_mpi_call *call, int root)
{
    if (lg_likely(root >= 0 && root < call->comm->core.size))
        return MPI_SUCCESS;
    return lg_mpi_error(MPI_ERR_ROOT, "root %d is not a rank of a communicator of size %d", root,
                        call->comm->core.size);
}

int lg_mpi_check_data(const void *address, MPI_Count count, MPI_Datatype type,
                      struct lg_mpi_data *data)
{
    if (lg_unlikely(address == MPI_IN_PLACE && count)) {
        lg_mpi_error(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for that buffer");
        return MPI_ERR_BUFFER;
    }
    return lg_mpi_data(address, count, type, data);
}

static bool lacks_an_array(const struct lg_mpi_parts *parts)
{
    if ((!parts->counts.width || parts->counts.at) &&
        (!parts->displacements.width || parts->displacements.at))
        return false;
    lg_mpi_error(MPI_ERR_ARG, "an array of counts or displacements is NULL");
    return true;
}

int lg_mpi_part(const struct lg_mpi_parts *parts, int index, struct lg_mpi_data *data)
{
    const bool varied = parts->counts.width;

    if (lacks_an_array(parts))
        return MPI_ERR_ARG;
    const MPI_Count count = varied ? lg_mpi_array_at(parts->counts, index) : parts->count;
    /* Programs leave the type of an empty part unset. */
    MPI_Datatype type = !parts->types ? parts->type : count ? parts->types[index] : MPI_BYTE;
    const int64_t at = parts->shared ? 0
                       : varied      ? lg_mpi_array_at(parts->displacements, index)
                                     : index * count;
    /* Displacements in bytes count before the check: they may be addresses, from MPI_BOTTOM. */
    const int rc = lg_mpi_check_data((const char *)parts->address + (parts->types ? at : 0), count,
                                     !count && type == MPI_DATATYPE_NULL ? MPI_BYTE : type, data);

    if (rc || parts->types)
        return rc;
    data->buffer.address += (uint64_t)at * (uint64_t)data->type->extent;
    return MPI_SUCCESS;
}

int lg_mpi_check_whole(const struct lg_mpi_call *call, const struct lg_mpi_parts *parts,
                       struct lg_mpi_data *whole)
{
    const int size = call->comm->core.size;
    MPI_Count total = parts->counts.width ? 0 : parts->count;
    bool overflow = ckd_mul(&total, total, size);

    if (lacks_an_array(parts))
        return MPI_ERR_ARG;
    for (int rank = 0; parts->counts.width && rank < size; rank++) {
        const int64_t count = lg_mpi_array_at(parts->counts, rank);

        overflow |= count < 0 || ckd_add(&total, total, count);
    }
    return lg_mpi_check_data(parts->address, overflow ? -1 : total, parts->type, whole);
}
