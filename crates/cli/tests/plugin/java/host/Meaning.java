import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import skep.host.Plugin;
import skep.host.PluginException;

/** A call means what it means in one JVM, or it fails in words. */
public final class Meaning {
    private Meaning() {}

    public static class Item {
        public String name;
        public List<String> notes = new ArrayList<>();
    }

    public interface Collections {
        String get(Map<String, String> map, String key);

        SortedSet<String> add(SortedSet<String> set, String member);

        SortedSet<String> byLength(List<String> members);

        int offerAndPoll(Queue<Integer> queue, int member);

        void dropFirst(Iterator<String> members);

        Iterator<String> own(boolean isFixed);

        int ownSize();

        void sort(int[] numbers);

        void process(List<Item> items, Map<String, Object> context);

        int read(ByteBuffer into);

        void fillThenFail(List<String> into) throws java.io.IOException;

        int ask(Consumer<List<String>> filler);
    }

    public interface Timing {
        void later(Consumer<String> then);

        /** Returns how many calls were under way at once, at most. */
        int meet(int parties, int milliseconds);

        void sleep(Runnable begun);

        void spin(Runnable begun);

        int interrupts();

        long thread();

        int nest(IntUnaryOperator back, int depth);

        CompletableFuture<String> promise();

        void settle(String how);

        Future<Integer> task();

        CompletionStage<String> shout(CompletionStage<String> word);

        CompletableFuture<Integer> done();
    }

    static void order() {
        SortedSet<String> byLength;
        try (Plugin<Collections> plugin = Case.plugin(Collections.class).open()) {
            Collections calls = plugin.get();
            Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
            headers.put("Host", "1");
            Case.same("1", calls.get(headers, "host"));
            Comparator<String> byLast = Comparator.comparing(word -> word.charAt(word.length() - 1));
            for (Comparator<String> order : Arrays.asList(null, Comparator.<String>reverseOrder(), byLast)) {
                SortedSet<String> set = new TreeSet<>(order);
                set.addAll(List.of("az", "ca"));
                SortedSet<String> back = calls.add(set, "bm");
                set.add("bm");
                Case.same(List.copyOf(set), List.copyOf(back));
                Case.same(true, back.comparator() == order);
            }
            Queue<Integer> largestFirst = new PriorityQueue<>((one, other) -> other - one);
            largestFirst.addAll(List.of(1, 5, 3));
            Case.same(List.of(9, 5), List.of(calls.offerAndPoll(largestFirst, 9), calls.offerAndPoll(largestFirst, 4)));
            byLength = calls.byLength(List.of("ccc", "a"));
            byLength.add("zz");
            Case.same(List.of("a", "zz", "ccc"), List.copyOf(byLength));
            byLength.remove("zz");

            List<String> words = new ArrayList<>(List.of("a", "b"));
            calls.dropFirst(words.iterator());
            Case.same(List.of("b"), words);
            Iterator<String> theirs = calls.own(false);
            Case.fails(IllegalStateException.class, "", theirs::remove);
            theirs.next();
            theirs.remove();
            Case.same(1, calls.ownSize());
            Iterator<String> fixed = calls.own(true);
            Case.fails(UnsupportedOperationException.class, "remove", fixed::remove);
        }
        // The plugin's comparator is gone.
        Case.same(true, byLength.contains("ccc"));
        Case.fails(PluginException.Closed.class, "", () -> byLength.add("dddd"));
    }

    static void changes() {
        int[] numbers = {3, 1, 2};
        Item first = new Item();
        Item second = new Item();
        first.name = "b";
        second.name = "a";
        List<Item> items = Arrays.asList(first, second);
        List<String> notes = first.notes;
        Map<String, Object> context = new HashMap<>(Map.of("fixed", List.of(1), "old", 1));
        try (Plugin<Collections> plugin = Case.plugin(Collections.class).open()) {
            Collections calls = plugin.get();
            Case.fails(PluginException.BadValue.class, "copyBack(Collections.class, \"sort\", 0)",
                    () -> calls.sort(numbers));
            Case.fails(PluginException.BadValue.class, "copyBack(", () -> calls.process(items, context));
            Case.fails(PluginException.BadValue.class, "copyBack(Consumer.class, \"accept\", 0)",
                    () -> calls.ask(list -> list.add("x")));
            Case.same(new int[] {3, 1, 2}, numbers);
            calls.sort(new int[] {1, 2});
        }
        try (Plugin<Collections> plugin = Case.plugin(Collections.class).copyBack(Collections.class, "sort", 0)
                .copyBack(Collections.class, "process").copyBack(Collections.class, "read")
                .copyBack(Collections.class, "fillThenFail").copyBack(Consumer.class, "accept").open()) {
            Collections calls = plugin.get();
            calls.sort(numbers);
            Case.same(new int[] {1, 2, 3}, numbers);
            calls.process(items, context);
            Case.same(true, items.get(0) == second && items.get(1) == first && first.notes == notes);
            Case.same(List.of("B", "seen"), List.of(first.name, notes.get(0)));
            Case.same(Map.of("fixed", List.of(1), "count", 2), context);
            ByteBuffer buffer = ByteBuffer.allocateDirect(8).put((byte) 1);
            Case.same(List.of(4, 5, 7), List.of(calls.read(buffer), buffer.position(), buffer.getInt(1)));
            List<String> partly = new ArrayList<>();
            Case.fails(java.io.IOException.class, "full", () -> calls.fillThenFail(partly));
            Case.same(List.of("one"), partly);
            Case.same(1, calls.ask(list -> list.add("x")));
            Case.fails(PluginException.BadValue.class, "refused the changes", () -> calls.fillThenFail(List.of()));
        }
        Case.fails(IllegalArgumentException.class, "no method srot",
                () -> Case.plugin(Collections.class).copyBack(Collections.class, "srot"));
    }

    static void callbacks() throws Exception {
        try (Plugin<Timing> plugin = Case.plugin(Timing.class).open()) {
            Timing calls = plugin.get();
            long thread = calls.thread();
            CompletableFuture<String> entered = new CompletableFuture<>();
            CompletableFuture<Integer> nested = new CompletableFuture<>();
            CompletableFuture<Void> release = new CompletableFuture<>();
            Thread caller = Thread.currentThread();
            // On a busy machine the callback may come before its call has returned, and then runs here.
            for (boolean[] wasEarly = {true}; wasEarly[0]; ) {
                wasEarly[0] = false;
                calls.later(word -> {
                    if (Thread.currentThread() == caller) {
                        wasEarly[0] = true;
                        return;
                    }
                    entered.complete(word);
                    release.join();
                    nested.complete(calls.nest(n -> n + 1, 1));
                });
            }
            Case.same("done", entered.get(1, TimeUnit.MINUTES));
            // A callback that is blocked holds up no call, and may make one itself.
            Case.same(thread, calls.thread());
            release.complete(null);
            Case.same(1, nested.get(1, TimeUnit.MINUTES));
        }
    }

    static void threads() throws Exception {
        ExecutorService callers = Executors.newFixedThreadPool(8);
        try (Plugin<Timing> serial = Case.plugin(Timing.class).open();
                Plugin<Timing> parallel = Case.plugin(Timing.class).concurrent(4).open()) {
            Case.same(1, most(callers, () -> serial.get().meet(4, 20)));
            Case.same(4, most(callers, () -> parallel.get().meet(4, 60_000)));
            for (Timing calls : List.of(serial.get(), parallel.get())) {
                Case.same(0, most(callers, () -> {
                    Thread own = Thread.currentThread();
                    IntUnaryOperator[] back = {null};
                    back[0] = n -> Thread.currentThread() == own ? calls.nest(back[0], n) : -100;
                    int wrong = 0;
                    for (int i = 0; i < 300; i++) wrong += calls.nest(back[0], i % 5) == i % 5 ? 0 : 1;
                    return wrong;
                }));
            }
        } finally {
            callers.shutdown();
        }
    }

    static void interrupts() throws Exception {
        for (int concurrency : new int[] {1, 2}) {
            try (Plugin<Timing> plugin = Case.plugin(Timing.class).concurrent(concurrency).open()) {
                Timing calls = plugin.get();
                Thread caller = Thread.currentThread();
                caller.interrupt();
                Case.fails(PluginException.Cancelled.class, "interrupted", calls::thread);
                Case.same(true, Thread.interrupted());
                for (int round = 1; round <= 3; round++) {
                    Case.fails(PluginException.Cancelled.class, "Timing.sleep",
                            () -> calls.sleep(() -> CompletableFuture.delayedExecutor(20, TimeUnit.MILLISECONDS)
                                    .execute(caller::interrupt)));
                    Case.same(true, Thread.interrupted());
                    while (calls.interrupts() < round) Thread.sleep(5);
                }
                // A call that ignores the interrupt is still bound by its time limit.
                plugin.timeLimit(Duration.ofSeconds(2));
                Case.fails(PluginException.Cancelled.class, "", () -> calls.spin(caller::interrupt));
                Thread.interrupted();
                while (plugin.isOpen()) Thread.sleep(20);
                Case.same("call", Case.fails(PluginException.Limit.class, "2000 ms", calls::thread).limit());
            }
        }
    }

    static void futures() throws Exception {
        CompletableFuture<String> orphan;
        try (Plugin<Timing> plugin = Case.plugin(Timing.class).open()) {
            Timing calls = plugin.get();
            Case.same(7, calls.done().getNow(0));
            CompletableFuture<String> promise = calls.promise();
            CompletableFuture<Integer> chained = promise.thenApply(word -> calls.done().join() + word.length());
            Case.same(false, promise.isDone());
            calls.settle("kept");
            Case.same(11, chained.get(1, TimeUnit.MINUTES));

            CompletableFuture<String> broken = calls.promise();
            calls.settle("broken");
            Throwable cause = Case.fails(ExecutionException.class, "", broken::get).getCause();
            Case.same("java.lang.IllegalStateException: broken", cause.toString());

            calls.promise().cancel(true);
            while (calls.interrupts() < 1) Thread.sleep(5);
            Case.same(42, calls.task().get(1, TimeUnit.MINUTES));

            CompletableFuture<String> word = new CompletableFuture<>();
            CompletableFuture<String> loud = calls.shout(word).toCompletableFuture();
            word.complete("hey");
            Case.same("HEY", loud.get(1, TimeUnit.MINUTES));
            Case.fails(ExecutionException.class, "the host's future failed",
                    calls.shout(CompletableFuture.failedStage(new Exception(Api.SECRET))).toCompletableFuture()::get);
            orphan = calls.promise();
        }
        Case.fails(ExecutionException.class, "the plugin was closed", () -> orphan.get(1, TimeUnit.MINUTES));
    }

    /** The largest result of eight calls at once. */
    private static int most(ExecutorService callers, Callable<Integer> call) throws Exception {
        AtomicInteger most = new AtomicInteger();
        CountDownLatch ready = new CountDownLatch(8);
        Callable<Integer> together = () -> {
            ready.countDown();
            ready.await();
            return most.accumulateAndGet(call.call(), Math::max);
        };
        for (Future<Integer> each : callers.invokeAll(java.util.Collections.nCopies(8, together))) each.get();
        return most.get();
    }
}
