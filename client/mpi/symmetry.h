#pragma once

/* Collective, where PMPI_ calls pass through to the library, and after lugger's last native
 * message. Those messages then cannot make MPI_Finalize() hang. */
void lg_mpi_even_out_traffic(bool known_to_use_tcp);
