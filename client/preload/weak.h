/* A program asks whether its MPI has a function by a weak reference, and the preload's stub of that
 * name would answer yes. */
#pragma once

/* Sets each such reference in the loaded objects back to nullptr if nothing else defines it. */
void lg_weak_references_correct(void);
