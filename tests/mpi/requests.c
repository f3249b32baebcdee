/* Waits and tests, over the library's requests and lugger's. */
#include "conformance.h"

enum form {
    WAITALL,
    TESTALL,
    WAITANY,
    TESTANY,
    WAITSOME,
    TESTSOME,
    WAIT_EACH,
    TEST_EACH,
    FORMS
};

enum {
    MOST = 40
};

/* One call of the form. Returns how many it completed, or MPI_UNDEFINED once none is active. */
static int call(enum form form, int count, MPI_Request *requests, int *indices,
                MPI_Status *statuses)
{
    int flag = true, done = 0;

    if (form == WAITSOME || form == TESTSOME) {
        (form == WAITSOME ? MPI_Waitsome : MPI_Testsome)(count, requests, &done, indices, statuses);
        return done;
    }
    if (form == WAITANY)
        MPI_Waitany(count, requests, indices, statuses);
    if (form == TESTANY)
        MPI_Testany(count, requests, indices, &flag, statuses);
    if (form == WAITANY || form == TESTANY) {
        CHECK(flag || *indices == MPI_UNDEFINED);
        return !flag ? 0 : *indices == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
    }
    if (form == WAITALL)
        MPI_Waitall(count, requests, statuses);
    if (form == TESTALL)
        MPI_Testall(count, requests, &flag, statuses);
    for (int i = 0; i < count; i++) {
        indices[i] = i;
        if (form == WAIT_EACH)
            MPI_Wait(&requests[i], &statuses[i]);
        for (int found = form != TEST_EACH; !found;)
            MPI_Test(&requests[i], &found, &statuses[i]);
    }
    return flag ? count : 0;
}

/* Completes all, and puts each status in its request's place. Counts the completions in `seen`. */
static void complete(enum form form, int count, MPI_Request *requests, MPI_Status *statuses,
                     int *seen)
{
    const bool at_once = form < WAITANY || form > TESTSOME;
    MPI_Status some[MOST];
    int indices[MOST], done;

    do {
        done = call(form, count, requests, indices, some);
        for (int i = 0; i < done; i++) {
            statuses[indices[i]] = some[i];
            seen[indices[i]]++;
        }
    } while (at_once ? !done : done != MPI_UNDEFINED);
}

enum role {
    RECEIVE,
    SEND,
    NOTHING,
    INACTIVE,
    NATIVE_RECEIVE,
    NATIVE_SEND,
    NATIVE_INACTIVE,
    DONE,
    ROLES
};

static MPI_Request start_role(enum role role, int tag, unsigned char *data, int bytes,
                              MPI_Comm inter)
{
    const int partner = (rank ^ 1) < size ? rank / 2 : MPI_PROC_NULL;
    MPI_Request request = MPI_REQUEST_NULL;

    if (role == RECEIVE)
        MPI_Irecv(data, bytes, MPI_BYTE, previous, tag, WORLD, &request);
    if (role == SEND)
        MPI_Isend(data, bytes, MPI_BYTE, next, tag, WORLD, &request);
    if (role == NATIVE_RECEIVE)
        MPI_Irecv(data, bytes, MPI_BYTE, partner, tag, inter, &request);
    if (role == NATIVE_SEND)
        MPI_Isend(data, bytes, MPI_BYTE, partner, tag, inter, &request);
    if (role == INACTIVE || role == NATIVE_INACTIVE)
        MPI_Recv_init(data, bytes, MPI_BYTE, 0, tag, role == INACTIVE ? WORLD : inter, &request);
    if (role == DONE) {
        request = generalized_request();
        MPI_Grequest_complete(request);
    }
    return request;
}

/* The array repeats the first `roles` roles. */
static void complete_mix(enum form form, int roles, int count, MPI_Comm inter)
{
    MPI_Request requests[MOST];
    MPI_Status statuses[MOST] = {};
    unsigned char *data[MOST];
    int seen[MOST] = {};

    for (int i = 0; i < count; i++) {
        const int role = i % roles, tag = i / roles, bytes = tag == 1 ? 100000 : tag + 1;

        data[i] =
            patterned((size_t)bytes, role == SEND || role == NATIVE_SEND ? (unsigned)tag : 99);
        requests[i] = start_role(role, tag, data[i], bytes, inter);
    }
    complete(form, count, requests, statuses, seen);
    for (int i = 0; i < count; i++) {
        const int role = i % roles, tag = i / roles, bytes = tag == 1 ? 100000 : tag + 1;
        const bool persists = role == INACTIVE || role == NATIVE_INACTIVE;

        if (role == NOTHING || persists)
            CHECK(form >= WAITANY && form <= TESTSOME ? !seen[i] : is_empty(&statuses[i]));
        else
            EQUAL(seen[i], 1);
        if (role == RECEIVE || (role == NATIVE_RECEIVE && (rank ^ 1) < size))
            CHECK(statuses[i].MPI_TAG == tag && count_of(&statuses[i], MPI_BYTE) == bytes &&
                  has_pattern(data[i], (size_t)bytes, (unsigned)tag));
        if (role == DONE)
            EQUAL(statuses[i].MPI_TAG, 42);
        EQUAL(requests[i] != MPI_REQUEST_NULL, persists);
        if (persists)
            MPI_Request_free(&requests[i]);
        free(data[i]);
    }
}

static void every_form_completes_every_mix(void)
{
    MPI_Comm inter = intercommunicator();

    for (int form = 0; form < FORMS; form++) {
        complete_mix(form, NATIVE_RECEIVE, 12, inter);
        complete_mix(form, ROLES, ROLES, inter);
        complete_mix(form, ROLES, MOST, inter);
    }
    MPI_Comm_free(&inter);
}

static void one_side_completes_while_the_other_is_pending(void)
{
    for (int i = 0; i < 2 * 4; i++) {
        const int form = WAITANY + i / 2, first = i % 2;
        MPI_Request requests[2] = {generalized_request()};
        MPI_Status statuses[2];
        int indices[2], flag;

        MPI_Irecv(nullptr, 0, MPI_INT, rank, 0, WORLD, &requests[1]);
        for (int step = 0; step < 2; step++) {
            EQUAL(call(step ? TESTANY : TESTSOME, 2, requests, indices, statuses), 0);
            if (step == first)
                MPI_Grequest_complete(requests[0]);
            else
                MPI_Send(nullptr, 0, MPI_INT, rank, 0, WORLD);
            if (step == 0) {
                MPI_Testall(2, requests, &flag, statuses);
                CHECK(!flag && requests[1] != MPI_REQUEST_NULL);
            }
            while (call(form, 2, requests, indices, statuses) == 0)
                CHECK(form == TESTANY || form == TESTSOME);
            EQUAL(indices[0], step != first);
        }
        EQUAL(call(form, 2, requests, indices, statuses), MPI_UNDEFINED);
    }
}

static void persistent_requests_start_again_with_new_data(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int out, in;

    MPI_Recv_init(&in, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &requests[0]);
    MPI_Ssend_init(&out, 1, MPI_INT, next, 3, WORLD, &requests[1]);
    for (int form = 0; form < FORMS; form++) {
        int seen[2] = {};

        out = form * size + rank;
        MPI_Startall(2, requests);
        complete(form, 2, requests, statuses, seen);
        CHECK(seen[0] == 1 && seen[1] == 1);
        EQUAL(in, form * size + previous);
        EQUAL(statuses[0].MPI_SOURCE, previous);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void get_status_leaves_the_request(void)
{
    MPI_Request request;
    MPI_Status status;
    int got = -1, flag;

    MPI_Irecv(&got, 1, MPI_INT, previous, 4, WORLD, &request);
    request = MPI_Request_f2c(MPI_Request_c2f(request));
    MPI_Request_get_status(request, &flag, &status);
    CHECK(!flag);
    MPI_Barrier(WORLD);
    MPI_Send(&rank, 1, MPI_INT, next, 4, WORLD);
    while (!flag)
        MPI_Request_get_status(request, &flag, &status);
    CHECK(got == previous && status.MPI_TAG == 4);
    status.MPI_TAG = 0;
    MPI_Wait(&request, &status);
    EQUAL(status.MPI_TAG, 4);
}

static void a_cancelled_receive_takes_nothing(void)
{
    MPI_Request request;
    MPI_Status status;
    int got = -1;

    MPI_Recv_init(&got, 1, MPI_INT, previous, 0, WORLD, &request);
    MPI_Start(&request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    CHECK(is_cancelled(&status) && got == -1);
    MPI_Barrier(WORLD);
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Start(&request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    CHECK(!is_cancelled(&status) && got == previous);
    MPI_Request_free(&request);
}

/* The libraries cannot cancel a send, and would wait for its receive. */
static void a_send_is_cancelled_or_delivered(void)
{
    for (int i = 0; i < 4 && carried; i++) {
        const int bytes = i % 2 ? LARGE_BYTES : 8, is_synchronous = i / 2;
        unsigned char *data = patterned((size_t)bytes, 1);
        MPI_Request request;
        MPI_Status status;

        (is_synchronous ? MPI_Issend : MPI_Isend)(data, bytes, MPI_BYTE, next, 0, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        int cancelled = is_cancelled(&status), found;

        CHECK(cancelled || !is_synchronous);
        memset(data, 0, (size_t)bytes);
        MPI_Sendrecv_replace(&cancelled, 1, MPI_INT, next, 1, previous, 1, WORLD, &status);
        MPI_Iprobe(previous, 0, WORLD, &found, &status);
        EQUAL(found, !cancelled);
        if (found)
            MPI_Recv(data, bytes, MPI_BYTE, previous, 0, WORLD, &status);
        CHECK(!found || has_pattern(data, (size_t)bytes, 1));
        MPI_Barrier(WORLD);
        free(data);
    }
}

static void freed_requests_still_deliver(void)
{
    enum {
        MANY = 200,
        BYTES = 40000
    };
    unsigned char *out = patterned(BYTES, 2), *in = allocate(BYTES);
    MPI_Request request;

    for (int i = 0; i < MANY; i++) {
        MPI_Issend(out, BYTES, MPI_BYTE, next, 0, WORLD, &request);
        MPI_Request_free(&request);
        CHECK(request == MPI_REQUEST_NULL);
    }
    for (int i = 0; i < MANY; i++) {
        in[BYTES - 1] = ~in[BYTES - 1];
        MPI_Recv(in, BYTES, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(has_pattern(in, BYTES, 2));
    }
    MPI_Barrier(WORLD);
    free(out);
    free(in);
}

/* Rank 1 answers only after a native transfer that needs rank 0's library to move. */
static void the_library_moves_while_a_rank_waits_or_polls(void)
{
    MPI_Comm inter = intercommunicator();
    unsigned char *data = allocate(LARGE_BYTES);
    MPI_Request native, answer;

    for (int way = 0; way < 3; way++) {
        if (rank == 1) {
            MPI_Recv(nullptr, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Ssend(data, LARGE_BYTES, MPI_BYTE, 0, 0, inter);
            MPI_Send(nullptr, 0, MPI_INT, 0, 0, WORLD);
        }
        if (rank != 0)
            continue;
        MPI_Irecv(data, LARGE_BYTES, MPI_BYTE, 0, 0, inter, &native);
        MPI_Send(nullptr, 0, MPI_INT, 1, 0, WORLD);
        for (int found = way != 1; !found;)
            MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Irecv(nullptr, 0, MPI_INT, 1, 0, WORLD, &answer);
        for (int done = way != 2; !done;)
            MPI_Test(&answer, &done, MPI_STATUS_IGNORE);
        MPI_Wait(&answer, MPI_STATUS_IGNORE);
        MPI_Wait(&native, MPI_STATUS_IGNORE);
    }
    free(data);
    MPI_Comm_free(&inter);
}

static void messages_move_while_a_rank_waits_in_the_library(void)
{
    MPI_Comm inter = intercommunicator();
    unsigned char *data = patterned(LARGE_BYTES, (unsigned)rank);
    MPI_Request request;

    if (rank == 0) {
        MPI_Irecv(data, LARGE_BYTES, MPI_BYTE, 1, 0, WORLD, &request);
        MPI_Sendrecv(nullptr, 0, MPI_INT, 0, 0, nullptr, 0, MPI_INT, 0, 0, inter,
                     MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(has_pattern(data, LARGE_BYTES, 1));
    } else if (rank == 1) {
        MPI_Recv(nullptr, 0, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
        MPI_Ssend(data, LARGE_BYTES, MPI_BYTE, 0, 0, WORLD);
        MPI_Send(nullptr, 0, MPI_INT, 0, 0, inter);
    }
    free(data);
    MPI_Comm_free(&inter);
}

const struct test request_tests[] = {
    TEST(every_form_completes_every_mix),
    TEST(one_side_completes_while_the_other_is_pending),
    TEST(persistent_requests_start_again_with_new_data),
    TEST(get_status_leaves_the_request),
    TEST(a_cancelled_receive_takes_nothing),
    TEST(a_send_is_cancelled_or_delivered),
    TEST(freed_requests_still_deliver),
    TEST(the_library_moves_while_a_rank_waits_or_polls),
    TEST(messages_move_while_a_rank_waits_in_the_library),
    {},
};
