package skep.wire;

/**
 * Lets a waiting thread give its processor to the thread that it waits for. On a busy machine some
 * other program may take it instead, for milliseconds. After that, yielding pauses for a while.
 * Threads may share one: a lost update only costs time.
 */
public final class Yielder {
    private static final long SLOW_NANOS = 500_000;
    /** The pause is this many times the time that was lost. */
    private static final int PAUSE_FACTOR = 30;
    private static final long LONGEST_PAUSE_NANOS = 1_000_000_000;

    private long pausedUntil = System.nanoTime();

    /** Returns false if it is pausing, and so did not yield. */
    public boolean tryYield(long now) {
        if (now - pausedUntil < 0) return false;
        Thread.yield();
        long lost = System.nanoTime() - now;
        if (lost > SLOW_NANOS) pausedUntil = now + Math.min(PAUSE_FACTOR * lost, LONGEST_PAUSE_NANOS);
        return true;
    }
}
