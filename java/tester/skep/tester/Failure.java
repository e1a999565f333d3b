package skep.tester;

import java.io.FileNotFoundException;
import java.nio.file.AccessDeniedException;
import java.util.ArrayList;
import java.util.List;

/** Puts what a test threw into words. It may be a submission's class, whose methods may throw too. */
final class Failure {
    private static final List<String> MACHINERY = List.of(
            "org.junit.", "junit.", "org.opentest4j.", "skep.tester.", "jdk.internal.reflect.", "java.lang.reflect.Method");
    /** How JUnit says that a test is not written as it must be. It has no types for these. */
    private static final List<String> MISCONFIGURED = List.of("No ParameterResolver registered", "Could not find factory method",
            "Could not find method", "must be static", "must not be static", "must not be private", "must not return a value",
            "Classpath resource [", "must configure at least one arguments source", "must declare a single constructor",
            "Invalid test class");
    private static final String DENIED = " (Permission denied)";
    private static final int MAX_FRAMES = 12;
    private static final int MAX_CAUSES = 4;

    private Failure() {}

    /**
     * "failed", unless the submission had no part in it: then "library" if a library lacks a class,
     * "misconfigured" if JUnit refused the test, or "wrote" if the test wrote to a fixture. If the
     * submission wrote to one, "refused".
     */
    static String kind(Throwable thrown, Loader loader) {
        try {
            boolean involvesGuest = involvesGuest(thrown, loader);
            for (Throwable cause : causes(thrown)) {
                String message = String.valueOf(cause.getMessage());
                String file = cause instanceof AccessDeniedException denied ? denied.getFile()
                        : cause instanceof FileNotFoundException && message.endsWith(DENIED) ? message.replace(DENIED, "") : null;
                if (file != null && Fixtures.has(file)) return involvesGuest ? "refused" : "wrote";
                if (isIncompleteLibrary(cause, loader)) return "library";
                boolean isJunits = cause.getClass().getName().startsWith("org.junit.") && !(cause instanceof AssertionError);
                if (isJunits && !involvesGuest && MISCONFIGURED.stream().anyMatch(message::contains)) return "misconfigured";
            }
        } catch (Throwable again) {
            // Only a submission's class would throw here.
        }
        return "failed";
    }

    /** Whether the submission's code, or a stub, was running when it or a cause of it was thrown. */
    static boolean involvesGuest(Throwable thrown, Loader loader) {
        try {
            for (Throwable cause : causes(thrown)) {
                if (loader.authorOf(cause.getClass().getName()) == Loader.Author.GUEST) return true;
                for (StackTraceElement frame : cause.getStackTrace()) {
                    String name = frame.getClassName();
                    if (loader.authorOf(name) == Loader.Author.GUEST || name.equals(Stubs.class.getName())) return true;
                }
            }
            return false;
        } catch (Throwable again) {
            return true;
        }
    }

    static String withCauses(Throwable thrown) {
        try {
            return String.join("\ncaused by: ", causes(thrown).stream().map(Failure::message).toList());
        } catch (Throwable again) {
            return message(thrown);
        }
    }

    static String message(Throwable thrown) {
        try {
            String message = thrown.getMessage();
            if (message == null && thrown.getCause() != null) return thrown + ": " + thrown.getCause();
            boolean isVerdict = thrown instanceof AssertionError || isMachinery(thrown.getClass().getName());
            return isVerdict && message != null ? message : String.valueOf(thrown.toString());
        } catch (Throwable again) {
            return thrown.getClass().getName();
        }
    }

    /** The frames down to the test's own, without JUnit's, and with only the first of each run of the JDK's. */
    static String trace(Throwable thrown) {
        StringBuilder trace = new StringBuilder();
        try {
            for (int depth = 0; thrown != null && depth < MAX_CAUSES; depth++, thrown = thrown.getCause()) {
                if (depth > 0) trace.append("Caused by: ").append(thrown).append('\n');
                int shown = 0;
                int inJdk = 0;
                for (StackTraceElement frame : thrown.getStackTrace()) {
                    String name = frame.getClassName();
                    if (name.startsWith("org.junit.platform.") || shown == MAX_FRAMES) break;
                    inJdk = frame.getModuleName() == null ? 0 : inJdk + 1;
                    if (isMachinery(name) || inJdk > 1) continue;
                    trace.append("at ").append(frame).append('\n');
                    shown++;
                }
            }
        } catch (Throwable again) {
            // What has been gathered is the trace.
        }
        return trace.toString();
    }

    /** Whether the JVM could not link a library's code. */
    private static boolean isIncompleteLibrary(Throwable thrown, Loader loader) {
        boolean isMissing = thrown instanceof NoClassDefFoundError && thrown.getCause() instanceof ClassNotFoundException absent
                && loader.authorOf(String.valueOf(absent.getMessage())) == null;
        if (!isMissing && !(thrown instanceof IncompatibleClassChangeError) && !(thrown instanceof UnsupportedClassVersionError)) return false;
        for (StackTraceElement frame : thrown.getStackTrace()) {
            if (frame.getModuleName() != null || frame.getClassName().equals(Loader.class.getName())) continue;
            // The course's own code was compiled just now, against all that it names.
            Loader.Author author = loader.authorOf(frame.getClassName());
            return author == null || author == Loader.Author.COURSE && isMissing && !thrown.getMessage().contains("wrong name");
        }
        return false;
    }

    private static List<Throwable> causes(Throwable thrown) {
        List<Throwable> causes = new ArrayList<>();
        for (; thrown != null && causes.size() < 2 * MAX_CAUSES; thrown = thrown.getCause()) causes.add(thrown);
        return causes;
    }

    private static boolean isMachinery(String name) {
        for (String prefix : MACHINERY) {
            if (name.startsWith(prefix)) return true;
        }
        return false;
    }
}
