/* MPI_THREAD_MULTIPLE */
#include "conformance.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    THREADS = 4
};

static MPI_Comm comms[THREADS];
static atomic_int total;

/* The libraries' threads take turns by the time slice. */
static int rounds(int under_lugger)
{
    return carried ? under_lugger : 3;
}

static void in_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];

    for (intptr_t i = 0; i < THREADS; i++)
        EQUAL(pthread_create(&threads[i], nullptr, work, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
}

static void *chat(void *arg)
{
    const int tag = (int)(intptr_t)arg;

    for (int i = 0; i < rounds(300); i++) {
        const int bytes = i % 50 == 1 ? 300000 : i;
        unsigned char *out = patterned((size_t)bytes, (unsigned)tag), *in = allocate((size_t)bytes);
        MPI_Request request;

        (i % 2 ? MPI_Isend : MPI_Issend)(out, bytes, MPI_BYTE, next, tag, WORLD, &request);
        MPI_Recv(in, bytes, MPI_BYTE, previous, tag, WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
        CHECK(has_pattern(in, (size_t)bytes, (unsigned)tag));
        free(out);
        free(in);
    }
    return nullptr;
}

static void *sit(void *unused)
{
    MPI_Recv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, THREADS, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void threads_talk_beside_one_that_sits_in_a_receive(void)
{
    pthread_t sitter;

    EQUAL(pthread_create(&sitter, nullptr, sit, nullptr), 0);
    in_threads(chat);
    MPI_Ssend(nullptr, 0, MPI_INT, rank, THREADS, WORLD);
    pthread_join(sitter, nullptr);
}

static void *take_matched(void *unused)
{
    for (int i = 0; i < rounds(200); i++) {
        MPI_Message message;
        MPI_Status status;
        int value = i + 1;

        MPI_Send(&value, 1, MPI_INT, next, value, WORLD);
        MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &message, &status);
        MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        EQUAL(value, status.MPI_TAG);
        total += value;
    }
    return unused;
}

static void each_matched_message_goes_to_one_thread(void)
{
    total = 0;
    in_threads(take_matched);
    EQUAL(total, THREADS * rounds(200) * (rounds(200) + 1) / 2);
}

/* Handles come and go in one thread while the others look theirs up. */
static void *build_and_use(void *arg)
{
    const int me = (int)(intptr_t)arg;
    MPI_Comm comm = comms[me];

    for (int i = 0; i < rounds(200); i++) {
        const int stride = 2 + (i + me) % 5;
        int out[8] = {-1}, in[2];
        MPI_Datatype type;

        if (i % 100 == 0) {
            MPI_Comm_dup(comms[me], &comm);
            MPI_Comm_free(&comms[me]);
            comms[me] = comm;
        }
        out[stride] = i * THREADS + me;
        MPI_Type_vector(2, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Sendrecv(out, 1, type, next, 0, in, 2, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
        MPI_Type_free(&type);
        CHECK(in[0] == -1 && in[1] == i * THREADS + me);
    }
    MPI_Comm_free(&comms[me]);
    return nullptr;
}

static void threads_make_and_free_types_and_communicators(void)
{
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    in_threads(build_and_use);
}

static void *cancel(void *request)
{
    MPI_Cancel(request);
    return nullptr;
}

static void one_thread_cancels_what_another_waits_for(void)
{
    for (int i = 0; i < 50 && carried; i++) {
        MPI_Request request, copy;
        MPI_Status status;
        pthread_t thread;

        MPI_Irecv(nullptr, 0, MPI_INT, previous, 0, WORLD, &request);
        copy = request;
        EQUAL(pthread_create(&thread, nullptr, cancel, &copy), 0);
        MPI_Wait(&request, &status);
        CHECK(is_cancelled(&status));
        pthread_join(thread, nullptr);
    }
}

const struct test thread_tests[] = {
    TEST(threads_talk_beside_one_that_sits_in_a_receive),
    TEST(each_matched_message_goes_to_one_thread),
    TEST(threads_make_and_free_types_and_communicators),
    TEST(one_thread_cancels_what_another_waits_for),
    {},
};
