import java.io.*;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.text.DecimalFormat;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.*;
import java.util.stream.*;

/**
 * A sample of breadth. The JVM generates code the first time that it meets each shape of lambda,
 * concatenation or record, which takes milliseconds, and keeps that code for the next.
 *
 * <p>No sample may make a proxy class, since their names are numbered.
 */
public class Variety {
    record Point(int x, int y) {}

    record Range(long from, long to) {}

    record Place(double x, double y) {}

    record Mixed(String name, int count, double weight, boolean isNew, char mark, List<String> tags) {}

    record Named(String name, int count) {}

    private int calls;

    static void captures(int i, int j, long l, double d, float f, boolean b, char c, String s, int[] a) {
        List<Supplier<Object>> all = List.of(
                () -> i, () -> l, () -> d, () -> f, () -> b, () -> c, () -> s,
                () -> i + j, () -> i + l, () -> l + i, () -> i + d, () -> d * i, () -> d + f, () -> l * d,
                () -> a[i], () -> i + a[0], () -> a[0] + l, () -> l + a[0], () -> a[0] * d, () -> d * a[0],
                () -> s.length() + a[0], () -> a[i + j], () -> i + a[j], () -> i + j + a[0],
                () -> s.length() + a[i], () -> a[i] + s.length(), () -> i + a[0] + s.length(),
                () -> a[i] + j + s.length(), () -> s.length() + a[i] + j, () -> s.length() + a[0] + d);
        Object third = all, fourth = s, fifth = a;
        Supplier<Object> three = () -> List.of(s, a, third), four = () -> List.of(s, a, third, fourth);
        Supplier<Object> five = () -> List.of(s, a, third, fourth, fifth);
        long m = l + 1;
        double e = d + 1;
        int k = j + 1;
        DoubleSupplier doubles = () -> d + e;
        LongSupplier longs = () -> l + m;
        IntSupplier ints = () -> i + j + k;
        all.forEach(Supplier::get);
        Stream.of(three, four, five).forEach(Supplier::get);
        System.out.println(doubles.getAsDouble() + longs.getAsLong() + ints.getAsInt());
    }

    static void concatenations(int i, long l, double d, float f, boolean b, char c, String s, Object o) {
        Stream.of("" + i, "" + l, "" + d, "" + f, "" + b, "" + c, "" + o, s + "!", i + "!", d + "!", "(" + s + ")",
                        "(" + i + ")", "(" + d + ")", s + s, s + i, s + l, s + d, s + b, s + c, s + o, i + s, c + s,
                        i + " " + i, i + " " + l, i + " " + d, l + " " + l, d + " " + d, l + " " + i, i + " " + s,
                        s + " " + s + " " + i, s + " " + i + " " + s, i + " " + i + " " + i, s + " " + i + " " + i,
                        s + " " + i + " " + d, i + " " + s + " " + s, s + s + s + s, i + " " + i + " " + i + " " + i)
                .forEach(String::length);
    }

    void functions() {
        IntBinaryOperator add = (x, y) -> x + y + calls++;
        LongBinaryOperator multiply = (x, y) -> x * y;
        DoubleUnaryOperator half = x -> x / 2;
        DoubleBinaryOperator larger = Math::max;
        IntPredicate isEven = x -> x % 2 == 0;
        BiPredicate<String, Integer> isLong = (text, length) -> text.length() > length;
        UnaryOperator<String> upper = String::toUpperCase;
        Runnable count = this::hashCode;
        count.run();
        System.out.println(IntStream.of(3, 1, 2).filter(isEven.negate()).reduce(0, add));
        System.out.println(LongStream.rangeClosed(1, 5).reduce(1, multiply));
        System.out.println(DoubleStream.of(1, 2).map(half).reduce(larger).orElse(0));
        System.out.println(isLong.test(upper.andThen(String::trim).apply("a"), 0));
    }

    static void streams(List<String> words) {
        System.out.println(words.stream().collect(Collectors.toMap(Function.identity(), String::length, Integer::sum)));
        System.out.println(words.stream().collect(Collectors.groupingBy(String::length, Collectors.counting())));
        System.out.println(words.stream().collect(Collectors.groupingBy(w -> w.charAt(0), Collectors.mapping(w -> w, Collectors.toSet()))));
        System.out.println(words.stream().collect(Collectors.summingInt(String::length)));
        System.out.println(words.stream().collect(Collectors.averagingInt(String::length)));
        System.out.println(words.stream().collect(Collectors.averagingDouble(String::length)));
        System.out.println(words.stream().collect(Collectors.summingDouble(String::length)));
        System.out.println(words.stream().collect(Collectors.toCollection(TreeSet::new)).size());
        System.out.println(words.stream().collect(Collectors.joining()));
        System.out.println(words.stream().anyMatch(String::isEmpty) || words.stream().allMatch(Objects::nonNull));
        System.out.println(words.stream().sorted().skip(1).findFirst().isPresent());
        System.out.println(words.stream().max(Comparator.comparingDouble(String::length).thenComparing(Comparator.naturalOrder())));
        System.out.println(words.stream().min(Comparator.comparingLong(String::length)));
        System.out.println(words.stream().mapToInt(String::length).summaryStatistics());
        System.out.println(words.stream().mapToLong(String::length).sum() + IntStream.range(0, 3).sum());
        System.out.println(IntStream.iterate(1, i -> i * 2).limit(4).average().orElse(0));
        System.out.println(IntStream.range(0, 2).mapToObj(words::get).toArray(String[]::new).length);
        System.out.println(Map.of(1, 2).entrySet().stream().sorted(Map.Entry.comparingByKey()).count());
    }

    static void library() throws Exception {
        System.out.println(new DecimalFormat("#,##0.00").format(1234.5) + Duration.ofSeconds(90));
        System.out.println(BigInteger.TWO.pow(200).gcd(BigInteger.valueOf(1L << 40)).toString(16));
        System.out.println(Base64.getEncoder().encodeToString(ByteBuffer.allocate(8).putLong(1).array()));
        System.out.println(new StringJoiner(",").add("a") + String.valueOf(new StringBuffer("b")) + Set.of(1));
        System.out.println(new Vector<>(new Hashtable<>(Map.of(1, 1)).values()) + "" + new LinkedHashSet<>(new CopyOnWriteArrayList<>()));
        StreamTokenizer tokens = new StreamTokenizer(new StringReader("1"));
        System.out.println(tokens.nextToken() + new DataInputStream(new ByteArrayInputStream(new byte[1])).read());
        FutureTask<Long> task = new FutureTask<>(new AtomicLong()::incrementAndGet);
        task.run();
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        System.out.println(task.get());
        lock.unlock();
        new IllegalArgumentException("sample", new ArithmeticException()).printStackTrace(new PrintWriter(new StringWriter()));
    }

    public static void main(String[] args) throws Exception {
        captures(0, 0, 1, 1.5, 2.5f, true, 'c', "s", new int[1]);
        concatenations(1, 2, 3.5, 4.5f, false, 'c', "s", args);
        new Variety().functions();
        streams(List.of("one", "three", "two"));
        library();
        for (Record each : List.of(new Point(1, 2), new Range(1, 2), new Place(1, 2), new Named("n", 1), new Mixed("m", 1, 2, true, 'c', List.of()))) {
            System.out.println(each.toString().length() + each.hashCode() > 0 && each.equals(each));
        }
    }
}
