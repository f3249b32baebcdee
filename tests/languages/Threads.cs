// Threads.exe [ROUNDS [LISTENERS]]: two ranks play ping-pong while other threads of each sit in
// MPI_Recv, as a service does that waits for commands. Prints half of a round trip.
//
// Build with `mcs -define:OPENMPI Threads.cs`, or without the definition for MPICH.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading;

// Open MPI's handles are pointers. MPICH's are ints, which travel in the same registers.
static class Mpi {
#if OPENMPI
    const string Library = "libmpi.so.40";
    [DllImport(Library)] static extern IntPtr MPI_Comm_f2c(int comm);
    [DllImport(Library)] static extern IntPtr MPI_Type_f2c(int type);
    public static IntPtr World => MPI_Comm_f2c(0);
    public static IntPtr Byte => MPI_Type_f2c(1);
#else
    const string Library = "libmpich.so.12";
    public static IntPtr World => (IntPtr)0x44000000;
    public static IntPtr Byte => (IntPtr)0x4c00010d;
#endif
    public const int ThreadMultiple = 3;

    [DllImport(Library)]
    public static extern int MPI_Init_thread(IntPtr argc, IntPtr argv, int wanted, out int given);
    [DllImport(Library)] public static extern int MPI_Comm_rank(IntPtr comm, out int rank);
    [DllImport(Library)]
    public static extern int MPI_Send(ref int data, int count, IntPtr type, int to, int tag,
                                      IntPtr comm);
    [DllImport(Library)]
    public static extern int MPI_Recv(out int data, int count, IntPtr type, int from, int tag,
                                      IntPtr comm, long[] status);
    [DllImport(Library)] public static extern int MPI_Finalize();
}

static class Program {
    const int PingTag = 1, StopTag = 2;
    static IntPtr world, bytes;
    static int rank;

    static void Send(int value, int tag) {
        Mpi.MPI_Send(ref value, sizeof(int), bytes, 1 - rank, tag, world);
    }

    static void Expect(int wanted, int tag) {
        int value;

        Mpi.MPI_Recv(out value, sizeof(int), bytes, 1 - rank, tag, world, new long[3]);
        if (value != wanted)
            throw new InvalidOperationException($"received {value}, not {wanted}");
    }

    static double HalfRoundTrip(int round) {
        var clock = Stopwatch.StartNew();

        if (rank == 0)
            Send(round, PingTag);
        Expect(round, PingTag);
        if (rank == 1)
            Send(round, PingTag);
        return clock.Elapsed.TotalMilliseconds * 500;
    }

    static void Main(string[] arguments) {
        int rounds = arguments.Length > 0 ? int.Parse(arguments[0]) : 500;
        int listenerCount = arguments.Length > 1 ? int.Parse(arguments[1]) : 1;
        int level;

        Mpi.MPI_Init_thread(IntPtr.Zero, IntPtr.Zero, Mpi.ThreadMultiple, out level);
        if (level != Mpi.ThreadMultiple)
            throw new NotSupportedException("this MPI lacks MPI_THREAD_MULTIPLE");
        world = Mpi.World;
        bytes = Mpi.Byte;
        Mpi.MPI_Comm_rank(world, out rank);
        HalfRoundTrip(-1);

        var listeners = Enumerable.Range(0, listenerCount)
                                  .Select(_ => new Thread(() => Expect(0, StopTag))).ToList();
        listeners.ForEach(thread => thread.Start());
        var times = Enumerable.Range(0, rounds).Select(HalfRoundTrip).OrderBy(us => us).ToList();
        // The collector signals every thread, the ones that sleep in MPI_Recv too.
        GC.Collect();
        listeners.ForEach(_ => Send(0, StopTag));
        listeners.ForEach(thread => thread.Join());
        Mpi.MPI_Finalize();
        if (rank == 0)
            Console.WriteLine(FormattableString.Invariant(
                $"median {times[rounds / 2]:F1} us, worst {times.Last():F1} us, all rounds {times.Sum() / 5e5:F3} s"));
    }
}
