import java.lang.reflect.Proxy;
import java.time.DayOfWeek;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.*;
import java.util.stream.*;

/** Prints what a program can see of its JVM's past. Every start must give the same text. */
public class Observe {
    enum Colour { R, G, B, Y, K, W { }, C, M }

    record Tagged(Colour colour, int[] cells) {}

    static class Node {}

    @Deprecated
    static class Old {}

    static String hashes() {
        Runnable lambda = () -> {};
        Set<Node> nodes = new HashSet<>();
        for (int i = 0; i < 5; i++) nodes.add(new Node());
        return List.of(new Object(), new int[0], nodes, lambda, new StringBuilder().hashCode(), new ArrayDeque<>().hashCode(),
                System.identityHashCode(new String("text")), new Tagged(Colour.G, new int[0]).hashCode()).toString();
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("user.timezone", "Asia/Tokyo");
        System.out.println(new TreeSet<>(System.getProperties().stringPropertyNames()));
        System.out.println(TimeZone.getDefault().getID());

        System.out.println(hashes());
        // A cold JVM now loads and links much that a template has done already.
        System.out.println(String.format("%5.2f", Stream.of("a", "bb").collect(Collectors.averagingInt(String::length))));
        System.out.println(new Scanner("7").nextInt() + hashes());
        System.out.println(new HashSet<>(List.of(Colour.values())) + " " + new HashSet<>(List.of(DayOfWeek.values())));
        System.out.println(new HashSet<>(List.of(TimeUnit.values())) + " " + new HashSet<>(List.of(Collector.Characteristics.values())));
        System.out.println(new HashSet<>(List.of(String.class, Node.class, int[].class, Scanner.class, Function.class, long.class)));
        for (Object singleton : List.of(Thread.currentThread(), System.out, Observe.class.getClassLoader(), Observe.class.getModule(),
                Comparator.naturalOrder(), Function.identity(), Optional.class.getModule(), Observe.class.getProtectionDomain())) {
            System.out.print(singleton.hashCode() + " ");
        }
        System.out.println(Set.of("a", "b", "c", "d", "e", "f", "g") + " " + Set.of(1, 2) + Map.of(1, 2, 3, 4, 5, 6, 7, 8));

        Supplier<String> first = () -> "", second = () -> "";
        System.out.println(first.getClass().getName() + " " + second.getClass().getName() + " " + first.getClass().hashCode());
        System.out.println(Function.identity().getClass().getName() + " " + Old.class.getAnnotation(Deprecated.class).getClass().getName());
        System.out.println(Proxy.newProxyInstance(Observe.class.getClassLoader(), new Class<?>[] {Runnable.class}, (p, m, a) -> null).getClass());

        String[] seen = new String[3];
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < seen.length; i++) {
            int at = i;
            threads.add(new Thread(() -> seen[at] = Thread.currentThread() + " " + Thread.currentThread().getId() + " " + new Node() + new Object()));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) thread.join();
        System.out.println(Arrays.toString(seen));
        ExecutorService pool = Executors.newSingleThreadExecutor();
        System.out.println(pool.submit(() -> Thread.currentThread() + hashes()).get());
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
        System.out.println(Thread.getAllStackTraces().keySet().stream().filter(Thread::isDaemon).map(Thread::getName).sorted().toList());
        System.out.println(Arrays.toString(new Throwable().getStackTrace()));

        // Hashes that are the same every time must still be spread.
        Set<Integer> distinct = new HashSet<>();
        for (int i = 0; i < 20_000; i++) distinct.add(new Node().hashCode() & 0xfff);
        System.out.println("buckets " + (distinct.size() > 4000));
    }
}
