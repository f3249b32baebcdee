/* Fortran's MPI_WIN_GET_ATTR, which calls no MPI function of C. It would describe the handle that
 * stands in for a carried window, so the layer corrects its answer. */
#include "client/preload/layer.h"
#include "client/preload/objects.h"

#include <stdint.h>
#include <stdlib.h>

typedef void get_fn(const int *window, const int *keyval, intptr_t *value, int *found, int *error);
typedef void correct_fn(const int *window, const int *keyval, intptr_t *value);

static void get(const char *symbol, const void *caller, const int *window, const int *keyval,
                intptr_t *value, int *found, int *error)
{
    get_fn *native = (get_fn *)lg_objects_find_any(caller, symbol);
    void *in_c = lg_objects_find_any(caller, "PMPI_Win_get_attr");
    void *correct = in_c ? lg_layer_wrap("Win_correct_attribute", in_c, caller) : nullptr;

    if (!native)
        abort(); /* The caller was linked against it. */
    native(window, keyval, value, found, error);
    if (correct != in_c)
        ((correct_fn *)correct)(window, keyval, value);
}

#define DEFINE(symbol)                                                                         \
    get_fn symbol;                                                                             \
    void symbol(const int *window, const int *keyval, intptr_t *value, int *found, int *error) \
    {                                                                                          \
        get(#symbol, __builtin_return_address(0), window, keyval, value, found, error);        \
    }

DEFINE(mpi_win_get_attr_)
DEFINE(mpi_win_get_attr_f08_)
