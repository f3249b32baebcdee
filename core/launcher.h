/* What the launcher's variables say. For use where neither MPI nor PMIx can be asked. */
#pragma once

#include <stdint.h>

int32_t lg_launcher_rank(void); /* 0 without a known launcher. */
