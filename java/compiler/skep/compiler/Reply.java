package skep.compiler;

import java.io.IOException;
import java.util.List;
import java.util.Locale;

/** How a compilation ended, with the compiler's messages and, if it succeeded, its classes. */
public record Reply(Verdict verdict, String messages, List<ClassFile> classes) {
    /** The names are those of reply.rs. */
    public enum Verdict {
        COMPILED,
        /** The sources have errors. */
        ERRORS,
        /** The sources need more stack than the compiler has. */
        STACK,
        /** The sources need more heap than the compiler has. */
        MEMORY,
        /** With these options and libraries, right sources would fail too. */
        SETUP,
        /** The compiler has a bug. */
        CRASH,
    }

    /** {@code origin} is the name of its source. */
    public record ClassFile(String path, String origin, byte[] bytes) {}

    public Reply(Verdict verdict, String messages) {
        this(verdict, messages, List.of());
    }

    /** For a compiler that threw. It may have wrapped the cause. */
    public static Reply of(Throwable thrown) {
        for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
            if (cause instanceof StackOverflowError) return new Reply(Verdict.STACK, "");
            if (cause instanceof OutOfMemoryError) return new Reply(Verdict.MEMORY, "");
        }
        StackTraceElement[] trace = thrown.getStackTrace();
        return new Reply(Verdict.CRASH, thrown + (trace.length == 0 ? "" : " at " + trace[0]));
    }

    public byte[] toBytes() throws IOException {
        Pack pack = new Pack().add(verdict.name().toLowerCase(Locale.ROOT), messages);
        for (ClassFile file : classes) pack.add("origin", file.origin()).add(file.path(), file.bytes());
        return pack.toBytes();
    }
}
