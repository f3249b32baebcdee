/* With -DLIBRARY, an MPI of an ABI that lugger does not know. Without, a program that uses it. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Send(long a, long b, long c, long d, long e, long f, long g, long h);
int PMPI_Get_library_version(char *version, int *length);
int MPI_Isend(void) __attribute__((weak));

#ifdef LIBRARY

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI chose the signature. */
int MPI_Init(int *argc, char ***argv)
{
    return argc && argv ? 0 : 1;
}

/* More arguments than there are registers for. */
int MPI_Send(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return printf("%ld%ld%ld%ld%ld%ld%ld%ld\n", a, b, c, d, e, f, g, h) < 0;
}

int PMPI_Get_library_version(char *version, int *length)
{
    *length = sprintf(version, "Other \"MPI\"\t 1.0, built yesterday\n");
    return 0;
}

#else

int main(int argc, char **argv)
{
    return MPI_Isend || MPI_Init(&argc, &argv) || MPI_Send(1, 2, 3, 4, 5, 6, 7, 8);
}

#endif
