package skep.wire;

import java.util.ArrayDeque;
import java.util.Queue;

/**
 * Runs tasks on at most so many daemon threads. Unlike the JDK's pools, it both prefers an idle
 * thread to a new one, and starts a new one before it queues a task.
 */
final class Workers {
    private static final long IDLE_NANOS = 2_000_000_000L;

    private final String name;
    private final int most;
    private final Queue<Runnable> tasks = new ArrayDeque<>(2);
    private int threads;
    private int idle;

    Workers(String name, int most) {
        this.name = name;
        this.most = most;
    }

    /** If the system refuses a thread, the task waits for the next that is free. */
    synchronized void execute(Runnable task) {
        tasks.add(task);
        if (idle >= tasks.size()) {
            notify();
        } else if (threads < most && start(name, this::work) != null) {
            threads++;
        }
    }

    /** Returns null if the system refuses another thread. */
    static Thread start(String name, Runnable task) {
        Thread thread = new Thread(null, task, name, 0, false);
        thread.setDaemon(true);
        try {
            thread.start();
            return thread;
        } catch (OutOfMemoryError noThread) {
            return null;
        }
    }

    private void work() {
        for (Runnable task; (task = next()) != null; ) {
            try {
                task.run();
            } catch (RuntimeException | Error failure) {
                Thread.currentThread().getUncaughtExceptionHandler().uncaughtException(Thread.currentThread(), failure);
            }
        }
    }

    private synchronized Runnable next() {
        Thread.interrupted();
        long deadline = System.nanoTime() + IDLE_NANOS;
        idle++;
        for (long left; tasks.isEmpty() && (left = deadline - System.nanoTime()) > 0; ) {
            try {
                wait(left / 1_000_000 + 1);
            } catch (InterruptedException ignored) {
                // Nobody has a reason to interrupt an idle worker.
            }
        }
        idle--;
        if (tasks.isEmpty()) threads--;
        return tasks.poll();
    }
}
