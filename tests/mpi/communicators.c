/* Every constructor. No point-to-point call here may stay native; test_mpi.py checks the count. */
#include "conformance.h"

#include <stdio.h>
#include <unistd.h>

static int world_rank_of(MPI_Comm comm, int member)
{
    MPI_Group group, world;
    int result;

    MPI_Comm_group(comm, &group);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_translate_ranks(group, 1, &member, world, &result);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    return result;
}

/* Sends on all, receives in the opposite order with wildcards, and frees them. */
static void check_apart(MPI_Comm *comms, int count)
{
    MPI_Request *requests = allocate((size_t)count * sizeof(*requests));
    int *out = allocate((size_t)count * sizeof(*out)), me, members, got;
    MPI_Status status;

    for (int i = 0; i < count; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (comms[i] == MPI_COMM_NULL)
            continue;
        MPI_Comm_rank(comms[i], &me);
        MPI_Comm_size(comms[i], &members);
        out[i] = i * size + rank;
        MPI_Isend(&out[i], 1, MPI_INT, (me + 1) % members, 0, comms[i], &requests[i]);
    }
    for (int i = count - 1; i >= 0; i--) {
        if (comms[i] == MPI_COMM_NULL)
            continue;
        MPI_Comm_rank(comms[i], &me);
        MPI_Comm_size(comms[i], &members);
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], &status);
        EQUAL(status.MPI_SOURCE, (me + members - 1) % members);
        EQUAL(got, i * size + world_rank_of(comms[i], status.MPI_SOURCE));
        MPI_Comm_free(&comms[i]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(requests);
    free(out);
}

static MPI_Comm *make_topologies(MPI_Comm parent, MPI_Comm *made)
{
    const int one = 1, periods[2] = {1, 0}, kept[2] = {1, 0};
    int dims[2] = {}, me, *edges = allocate((size_t)size * sizeof(int));
    int *index = allocate((size_t)size * sizeof(int));

    MPI_Comm_rank(parent, &me);
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(parent, 2, dims, periods, true, &made[0]);
    MPI_Cart_sub(made[0], kept, &made[1]);
    for (int i = 0; i < size; i++)
        index[i] = i + 1;
    MPI_Graph_create(parent, size - 1, index, edges, false, &made[2]);
    made[3] = MPI_COMM_NULL;
    if (!library_is("MVAPICH")) /* 4.1 hangs in this call, also without lugger. */
        MPI_Dist_graph_create(parent, 1, &me, &one, edges, &one, MPI_INFO_NULL, false, &made[3]);
    MPI_Dist_graph_create_adjacent(parent, 1, &me, &one, 1, &me, &one, MPI_INFO_NULL, false,
                                   &made[4]);
    free(edges);
    free(index);
    return made + 5;
}

static MPI_Comm *make_children(MPI_Comm parent, MPI_Comm *made)
{
    int backwards[1][3] = {{size - 1, 1, -1}}, me;
    MPI_Group all, most;
    MPI_Request request;

    MPI_Comm_rank(parent, &me);
    MPI_Comm_group(parent, &all);
    MPI_Group_range_incl(all, 1, backwards, &most);
    MPI_Comm_dup(parent, made++);
    MPI_Comm_dup_with_info(parent, MPI_INFO_NULL, made++);
    MPI_Comm_idup(parent, made++, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_create(parent, most, made++);
    *made = MPI_COMM_NULL;
    if (me > 0)
        MPI_Comm_create_group(parent, most, 0, made);
    made++;
    MPI_Comm_split(parent, me % 2, -me, made++);
    MPI_Comm_split(parent, me == 1 ? MPI_UNDEFINED : 0, 0, made++);
    MPI_Comm_split_type(parent, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, made++);
    MPI_Group_free(&all);
    MPI_Group_free(&most);
    return make_topologies(parent, made);
}

static void every_constructor_gives_a_space_of_its_own(void)
{
    MPI_Comm comms[32], inter = intercommunicator(), *end;

    MPI_Intercomm_merge(inter, rank % 2 == 0, &comms[0]);
    MPI_Comm_free(&inter);
    MPI_Comm_dup(MPI_COMM_SELF, &comms[1]);
    end = make_children(comms[0], make_children(WORLD, comms + 2));
    check_apart(comms, (int)(end - comms));
}

static void copies_outlive_their_originals_and_handles_are_reused(void)
{
    enum {
        MOST = 40
    };
    const int count = carried ? MOST : 4;
    MPI_Comm comms[MOST], parent;

    MPI_Comm_split(WORLD, 0, -rank, &parent);
    for (int i = 0; i < count; i++) {
        MPI_Comm old = parent;

        MPI_Comm_dup(old, &comms[i]);
        if (i % 10)
            continue;
        MPI_Comm_dup(old, &parent);
        MPI_Comm_free(&old);
    }
    MPI_Comm_free(&parent);
    check_apart(comms, count);
}

static void pending_operations_outlive_their_communicator(void)
{
    unsigned char *out = patterned(LARGE_BYTES, (unsigned)rank), *in = allocate(LARGE_BYTES);
    MPI_Request requests[2];
    MPI_Comm comm;

    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Irecv(in, LARGE_BYTES, MPI_BYTE, size - 1 - previous, 0, comm, &requests[0]);
    MPI_Send_init(out, LARGE_BYTES, MPI_BYTE, size - 1 - next, 0, comm, &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Comm_free(&comm);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[1]);
    CHECK(has_pattern(in, LARGE_BYTES, (unsigned)previous));
    free(out);
    free(in);
}

static int receive_on_delete(MPI_Comm comm, int, void *got, void *)
{
    return MPI_Recv(got, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
}

static void an_attribute_callback_gets_what_was_sent_outside_it(void)
{
    int keyval, got = -1;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_on_delete, &keyval, nullptr);
    MPI_Comm_set_attr(comm, keyval, &got);
    MPI_Send(&rank, 1, MPI_INT, next, 0, comm);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&keyval);
    EQUAL(got, previous);
}

const struct test communicator_tests[] = {
    TEST(every_constructor_gives_a_space_of_its_own),
    TEST(copies_outlive_their_originals_and_handles_are_reused),
    TEST(pending_operations_outlive_their_communicator),
    TEST(an_attribute_callback_gets_what_was_sent_outside_it),
    {},
};

/* The ranks interleave their values, so that the library has to exchange them. */
static void files_work_beside_pending_messages(void)
{
    enum {
        VALUES = 1000
    };
    int out[VALUES], in[VALUES], got = -1, pid = getpid();
    MPI_Request requests[2];
    MPI_Datatype mine;
    MPI_File file;
    char name[40];

    MPI_Bcast(&pid, 1, MPI_INT, 0, WORLD);
    snprintf(name, sizeof(name), "conformance-%d.dat", pid);
    for (int i = 0; i < VALUES; i++)
        out[i] = i * size + rank;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Type_vector(VALUES, 1, size, MPI_INT, &mine);
    MPI_Type_commit(&mine);
    EQUAL(MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                        MPI_INFO_NULL, &file),
          MPI_SUCCESS);
    MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, mine, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, out, VALUES, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_Barrier(WORLD);
    MPI_File_iread_at(file, 0, in, VALUES, MPI_INT, &requests[1]);
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EQUAL(got, previous);
    for (int i = 0; i < VALUES; i++)
        EQUAL(in[i], i);
    MPI_File_close(&file);
    MPI_Type_free(&mine);
}

const struct test file_tests[] = {TEST(files_work_beside_pending_messages), {}};
