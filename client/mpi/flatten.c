#include "client/mpi/flatten.h"

#include <stdlib.h>

/* The arguments of a constructor. */
struct recipe {
    int combiner;
    MPI_Count integers, addresses, counts, type_count;
    int64_t *numbers; /* In the order of its parameters, whatever their C types. */
    MPI_Datatype *types;
};

/* What the whole of a type is found to consist of. */
struct survey {
    MPI_Datatype element;
    bool is_mixed;
};

#if LG_MPI_LARGE
/* Only these can describe a type that a large-count constructor made. */
static typeof(PMPI_Type_get_envelope_c) *get_envelope_c;
static typeof(PMPI_Type_get_contents_c) *get_contents_c;
#endif

void lg_mpi_flatten_start([[maybe_unused]] void *(*find)(const char *symbol))
{
#if LG_MPI_LARGE
    get_envelope_c = (typeof(get_envelope_c))find("PMPI_Type_get_envelope_c");
    get_contents_c = (typeof(get_contents_c))find("PMPI_Type_get_contents_c");
#endif
}

static struct recipe read_envelope(MPI_Datatype handle)
{
    struct recipe r = {};
    int integers = 0, addresses = 0, types = 0;

#if LG_MPI_LARGE
    if (get_envelope_c) {
        get_envelope_c(handle, &r.integers, &r.addresses, &r.counts, &r.type_count, &r.combiner);
        return r;
    }
#endif
    PMPI_Type_get_envelope(handle, &integers, &addresses, &types, &r.combiner);
    r.integers = integers;
    r.addresses = addresses;
    r.type_count = types;
    return r;
}

static bool is_predefined(int combiner)
{
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

static int get_contents(MPI_Datatype handle, const struct recipe *r, int *integers,
                        MPI_Aint *addresses, [[maybe_unused]] MPI_Count *counts)
{
#if LG_MPI_LARGE
    if (get_contents_c)
        return get_contents_c(handle, r->integers, r->addresses, r->counts, r->type_count, integers,
                              addresses, counts, r->types);
#endif
    return PMPI_Type_get_contents(handle, (int)r->integers, (int)r->addresses, (int)r->type_count,
                                  integers, addresses, r->types);
}

static int read_contents(MPI_Datatype handle, struct recipe *r)
{
    const MPI_Count all = r->integers + r->addresses + r->counts;
    /* So many int parameters come before the large counts. */
    const MPI_Count leading = r->combiner == MPI_COMBINER_SUBARRAY ? 1
                              : r->combiner == MPI_COMBINER_DARRAY ? 3
                                                                   : 0;

    /* One piece holds the numbers, the types, and then the three arrays as the library fills them.
     */
    r->numbers = calloc((size_t)(2 * all + r->type_count), sizeof(int64_t));
    if (!r->numbers)
        return -ENOMEM;
    r->types = (MPI_Datatype *)(r->numbers + all);
    MPI_Count *counts = (MPI_Count *)(r->numbers + all + r->type_count);
    MPI_Aint *addresses = (MPI_Aint *)(counts + r->counts);
    int *integers = (int *)(addresses + r->addresses);

    if (get_contents(handle, r, integers, addresses, counts) != MPI_SUCCESS) {
        free(r->numbers);
        return -ENOTSUP;
    }
    for (MPI_Count i = 0; i < r->integers; i++)
        r->numbers[i < leading ? i : i + r->counts] = integers[i];
    for (MPI_Count i = 0; i < r->counts; i++)
        r->numbers[leading + i] = counts[i];
    for (MPI_Count i = 0; i < r->addresses; i++)
        r->numbers[r->integers + r->counts + i] = addresses[i];
    return 0;
}

static void free_contents(struct recipe *r)
{
    for (MPI_Count i = 0; i < r->type_count; i++)
        if (!is_predefined(read_envelope(r->types[i]).combiner))
            PMPI_Type_free(&r->types[i]);
    free(r->numbers);
}

static int flatten(MPI_Datatype handle, struct survey *survey, struct lg_layout **layout);

static void add_predefined(struct lg_layout_builder *builder, MPI_Datatype handle, MPI_Count size,
                           struct survey *survey)
{
    MPI_Count low, span;

    survey->is_mixed |= survey->element != MPI_DATATYPE_NULL && survey->element != handle;
    survey->element = handle;
    PMPI_Type_get_true_extent_x(handle, &low, &span);
    if (span == size) {
        lg_layout_add_block(builder, 0, (uint64_t)size);
        return;
    }
    /* A value, a gap and an int, as in MPI_SHORT_INT. */
    lg_layout_add_block(builder, 0, (uint64_t)size - sizeof(int));
    lg_layout_add_block(builder, handle == MPI_SHORT_INT ? sizeof(int) : size - sizeof(int),
                        sizeof(int));
}

static int use(struct lg_layout_builder *builder, MPI_Datatype handle, struct survey *survey)
{
    struct lg_layout *element;
    const int rc = flatten(handle, survey, &element);

    if (rc)
        return rc;
    lg_layout_use(builder, element);
    free(element);
    return builder->failed ? -ENOMEM : 0;
}

/* The indices of one dimension that a subarray or a distributed array has. */
struct dimension {
    int64_t size, first, length, period; /* Runs of `length`, `period` apart. 0: only one. */
};

static struct dimension subarray_dimension(const int64_t *n, int64_t d)
{
    const int64_t dimensions = n[0], *sizes = n + 1;

    return (struct dimension){sizes[d], sizes[2 * dimensions + d], sizes[dimensions + d], 0};
}

static struct dimension darray_dimension(const int64_t *n, int64_t d)
{
    const int64_t dimensions = n[2], *sizes = n + 3, *grid = sizes + 3 * dimensions;
    const int64_t size = sizes[d], how = sizes[dimensions + d];
    int64_t length = sizes[2 * dimensions + d], place = n[1];

    if (how == MPI_DISTRIBUTE_NONE)
        return (struct dimension){size, 0, size, 0};
    for (int64_t i = d + 1; i < dimensions; i++)
        place /= grid[i];
    if (length == MPI_DISTRIBUTE_DFLT_DARG)
        length = how == MPI_DISTRIBUTE_BLOCK ? (size + grid[d] - 1) / grid[d] : 1;
    return (struct dimension){size, place % grid[d] * length, length, grid[d] * length};
}

static void add_dimension(struct lg_layout_builder *builder, struct dimension d, int64_t unit)
{
    const int64_t spare = d.size - d.first - d.length;
    const int64_t runs = !d.period ? 1 : spare < 0 ? 0 : spare / d.period + 1;
    const int64_t rest = d.first + runs * d.period;

    lg_layout_add(builder, d.first * unit, (uint64_t)d.length, (uint64_t)runs, d.period * unit);
    if (d.period && rest < d.size)
        lg_layout_add(builder, rest * unit, (uint64_t)(d.size - rest), 1, 0);
}

/* Each dimension, from the one that varies fastest, becomes the element of the next. */
static int add_array(struct lg_layout_builder *builder, const struct recipe *r)
{
    const bool is_subarray = r->combiner == MPI_COMBINER_SUBARRAY;
    const int64_t *n = r->numbers, dimensions = n[is_subarray ? 0 : 2];
    const bool is_c = n[r->integers + r->counts - 1] == MPI_ORDER_C;

    for (int64_t i = 0; i < dimensions; i++) {
        const int64_t d = is_c ? dimensions - 1 - i : i, unit = builder->used->extent;
        const struct dimension one =
            is_subarray ? subarray_dimension(n, d) : darray_dimension(n, d);
        struct lg_layout *row;

        add_dimension(builder, one, unit);
        if (i == dimensions - 1)
            break;
        const int rc = lg_layout_finish(builder, one.size * unit, &row);

        if (rc)
            return rc;
        lg_layout_use(builder, row);
        free(row);
        if (builder->failed)
            return -ENOMEM;
    }
    return 0;
}

static int add_struct(struct lg_layout_builder *builder, const struct recipe *r,
                      struct survey *survey)
{
    const int64_t count = r->numbers[0], *lengths = r->numbers + 1, *offsets = lengths + count;
    MPI_Datatype used = MPI_DATATYPE_NULL;

    for (int64_t i = 0; i < count; i++) {
        if (!lengths[i])
            continue;
        const int rc = r->types[i] == used ? 0 : use(builder, r->types[i], survey);

        if (rc)
            return rc;
        used = r->types[i];
        lg_layout_add(builder, offsets[i], (uint64_t)lengths[i], 1, 0);
    }
    return 0;
}

/* `step` is 0 if all blocks have one length. */
static void add_indexed(struct lg_layout_builder *builder, const int64_t *n, int64_t step,
                        int64_t unit)
{
    const int64_t count = n[0], *lengths = n + 1, *offsets = lengths + (step ? count : 1);

    for (int64_t i = 0; i < count; i++)
        lg_layout_add(builder, offsets[i] * unit, (uint64_t)lengths[i * step], 1, 0);
}

static int add_derived(struct lg_layout_builder *builder, const struct recipe *r,
                       struct survey *survey)
{
    const int64_t *n = r->numbers;

    if (r->combiner == MPI_COMBINER_STRUCT)
        return add_struct(builder, r, survey);
    const int rc = r->type_count == 1 ? use(builder, r->types[0], survey) : -ENOTSUP;

    if (rc)
        return rc;
    const int64_t extent = builder->used->extent;

    switch (r->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        lg_layout_add(builder, 0, 1, 1, 0);
        return 0;
    case MPI_COMBINER_CONTIGUOUS:
        lg_layout_add(builder, 0, (uint64_t)n[0], 1, 0);
        return 0;
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        lg_layout_add(builder, 0, (uint64_t)n[1], (uint64_t)n[0],
                      n[2] * (r->combiner == MPI_COMBINER_VECTOR ? extent : 1));
        return 0;
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
        add_indexed(builder, n, 1, r->combiner == MPI_COMBINER_INDEXED ? extent : 1);
        return 0;
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
        add_indexed(builder, n, 0, r->combiner == MPI_COMBINER_INDEXED_BLOCK ? extent : 1);
        return 0;
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        return add_array(builder, r);
    default:
        return -ENOTSUP;
    }
}

/* Sizes and extents are the library's own, so its padding and its bound markers hold. */
static int flatten(MPI_Datatype handle, struct survey *survey, struct lg_layout **layout)
{
    struct lg_layout_builder builder = {};
    struct recipe recipe = read_envelope(handle);
    struct lg_layout *made = nullptr;
    MPI_Count size, low, extent;
    int rc = 0;

    PMPI_Type_size_x(handle, &size);
    PMPI_Type_get_extent_x(handle, &low, &extent);
    if (size && is_predefined(recipe.combiner)) {
        add_predefined(&builder, handle, size, survey);
    } else if (size && (rc = read_contents(handle, &recipe)) == 0) {
        rc = add_derived(&builder, &recipe, survey);
        free_contents(&recipe);
    }
    const int finished = lg_layout_finish(&builder, extent, &made);

    if (rc || finished || made->size != (uint64_t)size) {
        free(made);
        return rc ? rc : finished ? finished : -ENOTSUP;
    }
    *layout = made;
    return 0;
}

int lg_mpi_flatten(MPI_Datatype handle, struct lg_flat_type *flat)
{
    struct survey survey = {.element = MPI_DATATYPE_NULL};
    const int rc = flatten(handle, &survey, &flat->layout);

    flat->element = survey.is_mixed ? MPI_DATATYPE_NULL : survey.element;
    flat->is_predefined = is_predefined(read_envelope(handle).combiner);
    return rc;
}
