import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.*;

public class Timer implements Meaning.Timing {
    private final Executor soon = CompletableFuture.delayedExecutor(100, TimeUnit.MILLISECONDS);
    private final AtomicInteger inside = new AtomicInteger();
    private final AtomicInteger most = new AtomicInteger();
    private final AtomicInteger interrupts = new AtomicInteger();
    private CompletableFuture<String> promise;

    public void later(Consumer<String> then) { soon.execute(() -> then.accept("done")); }

    public int meet(int parties, int milliseconds) {
        most.accumulateAndGet(inside.incrementAndGet(), Math::max);
        for (int waited = 0; waited < milliseconds && most.get() < parties; waited++) pause(1);
        pause(10);
        inside.decrementAndGet();
        return most.get();
    }

    public void sleep(Runnable begun) {
        begun.run();
        pause(600_000);
    }

    public void spin(Runnable begun) {
        begun.run();
        while (true) pause(10);
    }

    public int interrupts() { return interrupts.get(); }

    public long thread() { return System.identityHashCode(Thread.currentThread()); }

    public int nest(IntUnaryOperator back, int depth) { return depth == 0 ? 0 : depth == 1 ? 1 : 1
            + back.applyAsInt(depth - 1); }

    public CompletableFuture<String> promise() {
        CompletableFuture<String> made = promise = new CompletableFuture<>();
        made.whenComplete((value, failure) -> interrupts.addAndGet(made.isCancelled() ? 1 : 0));
        return made;
    }

    public void settle(String how) {
        if (how.equals("broken")) promise.completeExceptionally(new IllegalStateException(how));
        else promise.complete(how);
    }

    public Future<Integer> task() {
        FutureTask<Integer> task = new FutureTask<>(() -> 42);
        soon.execute(task);
        return task;
    }

    public CompletionStage<String> shout(CompletionStage<String> word) { return word.thenApply(String::toUpperCase); }

    public CompletableFuture<Integer> done() { return CompletableFuture.completedFuture(7); }

    private void pause(int milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException interrupt) {
            interrupts.incrementAndGet();
        }
    }
}
