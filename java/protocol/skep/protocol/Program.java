package skep.protocol;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;

/** Starts the ordinary program of {@link Node#run}. A node has only a protocol's template to fork it from. */
final class Program {
    private Program() {}

    /** The words are pairs of a property and its value, an empty word, the main class, and its arguments. */
    static void run(Iterator<String> words) throws Throwable {
        for (String property; !(property = words.next()).isEmpty(); ) System.setProperty(property, words.next());
        Class<?> type = Class.forName(words.next(), false, ClassLoader.getSystemClassLoader());
        List<String> args = new ArrayList<>();
        while (words.hasNext()) args.add(words.next());
        Method main = type.getMethod("main", String[].class);
        main.setAccessible(true);
        try {
            main.invoke(null, (Object) args.toArray(new String[0]));
        } catch (InvocationTargetException wrapper) {
            throw withoutLauncher(wrapper.getCause(), type);
        }
    }

    /** Ends the stack trace at the program's main method, as the {@code java} command does. */
    private static Throwable withoutLauncher(Throwable thrown, Class<?> type) {
        StackTraceElement[] frames = thrown.getStackTrace();
        int end = frames.length;
        while (end > 0 && !frames[end - 1].getClassName().equals(type.getName())) end--;
        if (end > 0) thrown.setStackTrace(Arrays.copyOf(frames, end));
        return thrown;
    }
}
