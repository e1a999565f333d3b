import java.lang.invoke.MethodType;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import skep.wire.BadValue;
import skep.wire.Operation;
import skep.wire.Peer;
import skep.wire.Transport;
import skep.wire.TypeOptions;
import skep.wire.Types;

/** Damages good answers at random. Each gives a value of the declared type, or is refused. */
public final class Fuzzing implements Transport {
    private static final TypeOptions OPTIONS = new TypeOptions(List.of(Kinds.Urgent.class, Api.Overdrawn.class),
            Map.of(), List.of(Kinds.Bits.class), Set.of("Kinds$Wide.fail#1", "Meaning$Collections.read#0"));

    private final List<byte[]> sent = new CopyOnWriteArrayList<>();
    private final Iterator<byte[]> script;

    private Fuzzing(List<byte[]> script) {
        this.script = script.iterator();
    }

    static void decoder() throws Exception {
        Api.Arrays arrays = new Api.Arrays(new boolean[2], new byte[3], null, new char[1], new int[2], null, null,
                new double[][] {new double[5000]}, new String[] {"a"});
        for (Object value : List.of(Crossing.NUMBERS, Crossing.THINGS, arrays)) {
            fuzz(Api.Values.class, "Echo", "echo(" + value.getClass().getName() + ")", 4000, value);
        }
        fuzz(Api.Values.class, "Echo", "echo(Api$Tree)", 4000,
                new Api.Fork<>(Collections.nCopies(3, new Api.Leaf<>("leaf"))));
        Map<String, Object> sorted = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        sorted.putAll(Map.of("a", new Kinds.Urgent(), "B", BitSet.valueOf(new long[] {5}), "c", new Properties()));
        for (Object value : List.of(Kinds.PLAIN, sorted)) fuzz(Kinds.Wide.class, "Widener", "echo", 8000, value);
        fuzz(Kinds.Wide.class, "Widener", "order", 4000, Kinds.order());
        fuzz(Kinds.Wide.class, "Widener", "rule", 2000, (Object) null);
        fuzz(Kinds.Wide.class, "Widener", "future", 2000, Map.of("a", 1));
        fuzz(Kinds.Wide.class, "Widener", "future", 100, (Object) null);
        fuzz(Kinds.Wide.class, "Widener", "exception", 2000, withoutTraces(Kinds.exception()));
        fuzz(Kinds.Wide.class, "Widener", "fail", 2000, null, (Supplier<?>) () -> List.of(Kinds.order()));
        fuzz(Meaning.Collections.class, "Sorter", "byLength", 2000, List.of("bb", "a"));
        fuzz(Meaning.Collections.class, "Sorter", "read", 2000, (Supplier<?>) () -> ByteBuffer.allocate(8));
    }

    private static void fuzz(Class<?> api, String plugin, String selector, int rounds, Object... arguments)
            throws Exception {
        try (URLClassLoader loader = new URLClassLoader(new URL[] {Case.guests.toUri().toURL()})) {
            fuzz(api, loader.loadClass(plugin).getConstructor().newInstance(), selector, rounds, arguments);
        }
    }

    /** An argument that is a {@code Supplier} is asked for a new value in each round. */
    public static void fuzz(Class<?> api, Object plugin, String selector, int rounds, Object[] arguments) {
        Operation operation = new Types(Types.Side.HOST, OPTIONS).remote(api).operation(selector);
        Fuzzing host = new Fuzzing(List.of());
        Case.same(false, host.call(operation, arguments));
        Fuzzing guest = new Fuzzing(host.sent);
        Peer server = new Peer(guest, Long.MAX_VALUE, false);
        server.handles.export(plugin, new Types(Types.Side.GUEST, OPTIONS).remote(api));
        server.serve();
        Case.same(true, new Fuzzing(guest.sent).call(operation, arguments));

        Random random = new Random(8);
        int accepted = 0;
        for (int round = 0; round < rounds; round++) {
            if (new Fuzzing(damaged(guest.sent, random)).call(operation, arguments)) accepted++;
        }
        if (accepted == 0 || accepted == rounds) throw new AssertionError(selector + " accepted " + accepted);
    }

    /** Returns whether the answer was accepted. Anything else, such as running out of memory, fails the test. */
    private boolean call(Operation operation, Object[] arguments) {
        Object[] values = Arrays.stream(arguments).map(each -> each instanceof Supplier<?> maker ? maker.get() : each)
                .toArray();
        Exception thrown = new Exception();
        Peer peer = new Peer(this, 1 << 20, true) {
            @Override
            protected Exception failed(skep.wire.Thrown told, Exception copy, long began, Throwable hidden) {
                Case.same(true, copy == null || operation.declares(copy));
                return thrown;
            }
        };
        try {
            MethodType.methodType(operation.method.getReturnType()).wrap().returnType()
                    .cast(peer.call(0, operation, values));
            return true;
        } catch (BadValue | Lost refused) {
            return false;
        } catch (Exception other) {
            if (other != thrown) throw new AssertionError(other);
            return true;
        }
    }

    private static List<byte[]> damaged(List<byte[]> good, Random random) {
        List<byte[]> frames = new ArrayList<>(good);
        byte[] frame = frames.get(0).clone();
        for (int left = 1 + random.nextInt(3); left > 0; left--) {
            int reach = random.nextBoolean() ? frame.length : Math.min(frame.length, 700) >> random.nextInt(3);
            frame[random.nextInt(reach)] = (byte) random.nextInt(random.nextBoolean() ? 22 : 256);
        }
        frames.set(0, random.nextInt(10) == 0 ? Arrays.copyOf(frame, random.nextInt(frame.length)) : frame);
        return frames;
    }

    /** Or most of the damage would fall on the names of classes and methods. */
    private static Throwable withoutTraces(Throwable thrown) {
        for (Throwable each = thrown; each != null; each = each.getCause()) {
            each.setStackTrace(new StackTraceElement[0]);
        }
        return thrown;
    }

    @Override
    public void send(byte[] frame, int length) {
        sent.add(Arrays.copyOf(frame, length));
    }

    @Override
    public synchronized int receive(byte[] frame) {
        if (!script.hasNext()) throw new Lost(Lost.Cause.CLOSED);
        byte[] next = script.next();
        System.arraycopy(next, 0, frame, 0, next.length);
        return next.length;
    }
}
