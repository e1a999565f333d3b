package skep.wire;

import java.util.concurrent.locks.LockSupport;
import skep.wire.Transport.Lost;

/**
 * A thread that ends the connection when a call reaches its time limit, and that notices when nobody
 * has read for a while. It looks at intervals, so that calls need not wake it, and not at all while
 * nothing happens.
 */
final class Watchdog implements Runnable {
    private static final long INTERVAL_NANOS = 4_000_000;

    /** Written under the dispatcher's lock. */
    volatile boolean isLooking;
    private final Dispatcher dispatcher;
    private final Peer peer;
    private volatile Thread thread;

    Watchdog(Dispatcher dispatcher, Peer peer) {
        this.dispatcher = dispatcher;
        this.peer = peer;
    }

    /** Returns false if the system refuses a thread. */
    boolean start() {
        return Workers.start("skep-watchdog", this) != null;
    }

    void wake() {
        LockSupport.unpark(thread);
    }

    @Override
    public void run() {
        thread = Thread.currentThread();
        for (long changes = -1; dispatcher.lost == null; ) {
            if (isLooking) changes = dispatcher.look(changes);
            long left = peer.isHost ? dispatcher.timeLeft(System.nanoTime()) : Long.MAX_VALUE;
            if (left <= 0) dispatcher.lose(new Lost(Lost.Cause.TIMED_OUT));
            Thread.interrupted();
            // Reading the flag may have lost a race with its setting, but then the wake is pending.
            LockSupport.parkNanos(this, isLooking ? Math.min(left, INTERVAL_NANOS) : left);
        }
        peer.futures.end(peer.explain(null, dispatcher.lost));
    }
}
