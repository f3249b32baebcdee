/* An error handler gets only a class, so the words for it are printed here. */
#include "client/mpi/layer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static thread_local char words[LG_ERROR_BYTES];

static void say(const char *text)
{
    fprintf(stderr, "lugger: rank %d: %s\n", lg_mpi.rank, text);
}

int lg_mpi_error(int error_class, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words, sizeof(words), format, arguments);
    va_end(arguments);
    return error_class;
}

int lg_mpi_failure(int rc)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;

    switch (rc) {
    case -EMSGSIZE:
        return lg_mpi_error(MPI_ERR_TRUNCATE, "a message is longer than the buffer of its receive");
    case -EFAULT:
        return lg_mpi_error(MPI_ERR_BUFFER, "a buffer lies outside the process's memory");
    case -ENOMEM:
        return lg_mpi_error(MPI_ERR_NO_MEM, "out of memory, or past --heap-size");
    case -ECONNABORTED:
        if (!atomic_flag_test_and_set_explicit(&reported, memory_order_relaxed))
            say(lg_last_error()->text);
        words[0] = '\0';
        return MPI_ERR_OTHER;
    default:
        return lg_mpi_error(MPI_ERR_OTHER, "%s", lg_last_error()->text);
    }
}

void lg_mpi_explain(MPI_Errhandler handler)
{
    if (words[0] && handler == MPI_ERRORS_ARE_FATAL)
        say(words);
    words[0] = '\0';
    PMPI_Errhandler_free(&handler);
}

int lg_mpi_raise_on(MPI_Comm comm, int error_class)
{
    MPI_Errhandler handler;

    if (PMPI_Comm_get_errhandler(comm, &handler) == MPI_SUCCESS)
        lg_mpi_explain(handler);
    PMPI_Comm_call_errhandler(comm, error_class);
    return error_class;
}

void lg_mpi_abort(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(words, sizeof(words), format, arguments);
    va_end(arguments);
    say(words);
    PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    _exit(EXIT_FAILURE);
}
