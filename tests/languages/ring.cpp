/* A C++ program whose MPI starts before main() and ends after it, and whose error handler throws.
 */
#include <mpi.h>

#include <cstdio>
#include <vector>

namespace
{

struct World {
    int rank = 0, size = 0;

    World() noexcept
    {
        MPI_Init(nullptr, nullptr);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
    }

    ~World()
    {
        MPI_Finalize();
        if (rank == 0)
            std::puts("ok");
    }
} const world;

struct Failure {
    int code;
};

void throw_failure(MPI_Comm *, int *code, ...) /* NOLINT: MPI chose the signature. */
{
    throw Failure{*code};
}

bool ring_works()
{
    const int left = (world.rank + world.size - 1) % world.size;
    std::vector<int> data(1000, world.rank);

    MPI_Sendrecv_replace(data.data(), 1000, MPI_INT, (world.rank + 1) % world.size, 0, left, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return data == std::vector<int>(1000, left);
}

bool bad_rank_throws()
{
    MPI_Errhandler handler;
    int error_class = MPI_SUCCESS;

    MPI_Comm_create_errhandler(throw_failure, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    try {
        MPI_Send(nullptr, 0, MPI_INT, world.size, 0, MPI_COMM_WORLD);
    } catch (const Failure &failure) {
        MPI_Error_class(failure.code, &error_class);
    }
    return error_class == MPI_ERR_RANK;
}

} // namespace

int main()
{
    return ring_works() && bad_rank_throws() && ring_works() ? 0 : 1;
}
