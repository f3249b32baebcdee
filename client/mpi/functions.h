/* The functions that the layer wraps. Assembly includes this, so it holds only macros.
 *
 * In each list X() marks a function of both ABIs, and M() one that only the MPICH family has. A
 * listed `Name` has a wrapper lg_MPI_Name(), and the library's own function in lg_pmpi.Name;
 * layer.h declares both. */
#pragma once

/* clang-format off */
#define LG_MPI_START_FUNCTIONS(X, M)

#define LG_MPI_COMM_FUNCTIONS(X, M)

#define LG_MPI_P2P_FUNCTIONS(X, M)

#define LG_MPI_REQUEST_FUNCTIONS(X, M)

#define LG_MPI_COLLECTIVE_FUNCTIONS(X, M)

#define LG_MPI_WINDOW_FUNCTIONS(X, M)

#define LG_MPI_FUNCTIONS_BY_ABI(X, M) \
    LG_MPI_START_FUNCTIONS(X, M) LG_MPI_COMM_FUNCTIONS(X, M) LG_MPI_P2P_FUNCTIONS(X, M) \
    LG_MPI_REQUEST_FUNCTIONS(X, M) LG_MPI_COLLECTIVE_FUNCTIONS(X, M) LG_MPI_WINDOW_FUNCTIONS(X, M)
/* clang-format on */

#define LG_MPI_FUNCTIONS(X) LG_MPI_FUNCTIONS_BY_ABI(X, X)
