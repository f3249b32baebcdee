/* luggerd: a job's engine, or the node's service. */
#include "daemon/engine/main.h"

#include <stdio.h>
#include <string.h>

#define CONTROL_FD 3

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--engine") == 0)
        return lg_engine_main(CONTROL_FD, NULL);
    fputs("luggerd: a job starts this program by itself\n", stderr);
    return 2;
}
