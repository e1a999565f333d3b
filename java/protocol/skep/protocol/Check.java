package skep.protocol;

import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.Iterator;

/** Loads a protocol's classes as a node would, for {@code skep protocol pack}. It makes no instance. */
final class Check {
    private Check() {}

    /** The words are pairs of {@code part} or {@code capsule}, and a class. A fault is the last line of the errors. */
    static void run(Iterator<String> words) {
        ClassLoader loader = ClassLoader.getSystemClassLoader();
        Class<?> part = null;
        while (words.hasNext()) {
            boolean isPart = words.next().equals("part");
            String name = words.next();
            try {
                if (isPart) {
                    part = Class.forName(name, false, loader);
                    Dispatcher.constructorOf(part);
                } else {
                    checkCapsule(Class.forName(name, true, loader), part);
                }
            } catch (IllegalArgumentException fault) {
                fail(fault.getMessage());
            } catch (ReflectiveOperationException | Error fault) {
                fail(name + " cannot be loaded: " + (fault.getCause() == null ? fault : fault.getCause()));
            }
        }
        Runtime.getRuntime().halt(0);
    }

    private static void checkCapsule(Class<?> type, Class<?> part) throws ReflectiveOperationException {
        new CapsuleType(0, null, type);
        for (Type implemented : type.getGenericInterfaces()) {
            if (implemented instanceof ParameterizedType generic
                    && generic.getRawType() == Capsule.class
                    && generic.getActualTypeArguments()[0] instanceof Class<?> owner
                    && !owner.isAssignableFrom(part)) {
                throw new IllegalArgumentException(
                        type.getName() + " is a capsule of " + owner.getName() + ", but is listed for " + part.getName());
            }
        }
    }

    private static void fail(String why) {
        System.err.println("\n" + why.replace('\n', ' '));
        Runtime.getRuntime().halt(1);
    }
}
