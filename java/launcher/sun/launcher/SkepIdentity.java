package sun.launcher;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.Map;
import jdk.internal.misc.Unsafe;

/**
 * Keeps a template's past out of the names and numbers that a guest can see. The native side, in
 * crates/jvm/src/identity, does the same for identity hashes.
 */
final class SkepIdentity {
    private static final Unsafe UNSAFE = Unsafe.getUnsafe();
    private static final long CLASS_NAME = UNSAFE.objectFieldOffset(Class.class, "name");
    private static final String LAMBDA = "$$Lambda";
    private static final String ZEROS = "0000000000000000";

    /** How many hidden classes have been named, for each name that they were defined with. */
    private static final Map<String, Integer> NAMED = new HashMap<>();

    private SkepIdentity() {}

    /** The number from which the identity hashes of a class's objects follow. */
    static int keyOf(Class<?> type) {
        if (!type.isHidden()) return type.getName().hashCode();
        // The number in a lambda's name depends on the order of linking, and this must not.
        Class<?> host = type.getNestHost();
        return host.isHidden() ? 1 : host.getName().hashCode() * 31;
    }

    /**
     * Gives a hidden class a name like the JVM's, but with a count of its namesakes in place of its
     * address. The JDK's own lambdas get no count, since a template has linked many of them.
     */
    static synchronized String rename(Class<?> type, String name) {
        String stem = name.substring(0, name.lastIndexOf('/'));
        // JDK 17 also puts the number of all earlier lambdas in the name.
        int lambda = stem.lastIndexOf(LAMBDA + "$");
        if (lambda >= 0) stem = stem.substring(0, lambda + LAMBDA.length());
        int number = 0;
        if (!type.getModule().isNamed() || type.getModule().getLayer() != ModuleLayer.boot()) {
            number = NAMED.getOrDefault(stem, 0) + 1;
            NAMED.put(stem, number);
        }
        String digits = Integer.toHexString(number);
        String renamed = stem + (lambda >= 0 ? "$" + number : "") + "/0x" + ZEROS.substring(digits.length()) + digits;
        UNSAFE.putReference(type, CLASS_NAME, renamed);
        return renamed;
    }

    /** Takes back the names given since the last call, and says whether there were any. */
    static synchronized boolean forgetNames() {
        boolean hadNames = !NAMED.isEmpty();
        NAMED.clear();
        return hadNames;
    }

    /** The hidden class is named anew when its name is next asked for. */
    static void forgetName(Class<?> type) {
        UNSAFE.putReference(type, CLASS_NAME, null);
    }

    /** A warm-up may hash these objects, and a guest can reach them. So every JVM hashes them first. */
    static void hashSingletons() {
        ClassLoader loader = ClassLoader.getSystemClassLoader();
        Thread main = Thread.currentThread();
        Object[] singletons = {
            main, main.getThreadGroup(), loader, loader.getParent(), loader.getUnnamedModule(), Object.class.getModule(),
            ModuleLayer.boot(), Runtime.getRuntime(), System.in, System.out, System.err,
        };
        for (Object singleton : singletons) System.identityHashCode(singleton);
    }

    /** The id of the next thread, and the number in its default name. */
    static long[] saveThreadNumbers() throws ReflectiveOperationException {
        Counter id = nextThreadId();
        Counter name = nextThreadName();
        return new long[] {UNSAFE.getLong(id.base, id.offset), UNSAFE.getInt(name.base, name.offset)};
    }

    /** Puts the counters back to where a cold JVM has them. A warm-up must leave no thread alive. */
    static synchronized void forgetWarmUp(long[] threadNumbers) throws ReflectiveOperationException {
        Counter id = nextThreadId();
        Counter name = nextThreadName();
        UNSAFE.putLong(id.base, id.offset, threadNumbers[0]);
        UNSAFE.putInt(name.base, name.offset, (int) threadNumbers[1]);
        NAMED.clear();
    }

    private static Counter nextThreadId() throws ReflectiveOperationException {
        if (SkepState.find("java.lang.Thread$ThreadIdentifiers") == null) return Counter.of(Thread.class, "threadSeqNumber");
        Method address = Thread.class.getDeclaredMethod("getNextThreadIdOffset");
        address.setAccessible(true);
        return new Counter(null, (Long) address.invoke(null));
    }

    private static Counter nextThreadName() throws ReflectiveOperationException {
        Class<?> numbering = SkepState.find("java.lang.Thread$ThreadNumbering");
        return numbering == null ? Counter.of(Thread.class, "threadInitNumber") : Counter.of(numbering, "next");
    }

    /** A static field, or with no base an address. */
    private record Counter(Object base, long offset) {
        static Counter of(Class<?> type, String name) throws NoSuchFieldException {
            Field field = type.getDeclaredField(name);
            return new Counter(SkepState.base(field, null), SkepState.offset(field));
        }
    }
}
