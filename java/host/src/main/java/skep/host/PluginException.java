package skep.host;

import java.util.List;
import java.util.stream.Collectors;

/** Why a plugin did not open, or a call gave no result. What the plugin wrote is escaped. */
public abstract sealed class PluginException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private PluginException(String message, Throwable cause) {
        super(message, cause);
    }

    /** The plugin threw an exception that the method does not declare. It can be called again. */
    public static final class Thrown extends PluginException {
        private static final long serialVersionUID = 1;

        private final String className;
        private final String trace;

        Thrown(String className, String message, String trace) {
            super("the plugin threw " + printable(className) + (message == null ? "" : ": " + printable(message)),
                    null);
            this.className = printable(className);
            this.trace = String.valueOf(trace).replaceAll("[\\p{C}&&[^\\n\\t]]", "\ufffd");
        }

        /** The exception's class, by the plugin's word. */
        public String className() {
            return className;
        }

        /** Its stack trace in the cell. */
        public String trace() {
            return trace;
        }
    }

    /** The plugin threw after it was refused something, a rule ended it, or an event was refused. */
    public static final class Denied extends PluginException {
        private static final long serialVersionUID = 1;

        private final Denial[] denials;

        Denied(List<Denial> denials, Throwable cause) {
            this(denials.stream().map(Denial::explanation).collect(Collectors.joining("\n"))
                    + (cause == null ? "" : "\n" + (cause instanceof PluginException ? cause.getMessage() : cause)), denials, cause);
        }

        Denied(String message, List<Denial> denials, Throwable cause) {
            super(message, cause);
            this.denials = denials.toArray(new Denial[0]);
        }

        /** What was refused. */
        public List<Denial> denials() {
            return List.of(denials);
        }
    }

    /** A value cannot cross, or a method changed its copy of one in vain. The plugin can be called again. */
    public static final class BadValue extends PluginException {
        private static final long serialVersionUID = 1;

        BadValue(String message, Throwable cause) {
            super(printable(message), cause);
        }
    }

    /** The calling thread was interrupted, and still is. The plugin can be called again. */
    public static final class Cancelled extends PluginException {
        private static final long serialVersionUID = 1;

        Cancelled(String message) {
            super(message, null);
        }
    }

    /** The host revoked the object that it now calls. */
    public static final class Revoked extends PluginException {
        private static final long serialVersionUID = 1;

        Revoked(String message) {
            super(message, null);
        }
    }

    /** The plugin reached a limit, and its cell was ended. */
    public static final class Limit extends PluginException {
        private static final long serialVersionUID = 1;

        private final String limit;

        Limit(String limit, String message) {
            super(message, null);
            this.limit = limit;
        }

        /** {@code call}, for a call's time; or {@code time}, {@code cpu}, {@code memory} or {@code output}. */
        public String limit() {
            return limit;
        }
    }

    /** The plugin exited, or crashed. */
    public static final class Exited extends PluginException {
        private static final long serialVersionUID = 1;

        private final int code;

        Exited(int code, String message) {
            super(message, null);
            this.code = code;
        }

        /** Its exit code, or -1 if a signal ended it. */
        public int code() {
            return code;
        }
    }

    /** The plugin did not start: the options, the compiler or admission refused, or no class fits. */
    public static final class Rejected extends PluginException {
        private static final long serialVersionUID = 1;

        Rejected(String message) {
            super(message, null);
        }
    }

    /** The cell was closed, or had ended before this call. Any cause says how. */
    public static final class Closed extends PluginException {
        private static final long serialVersionUID = 1;

        Closed(String message, Throwable cause) {
            super(message, cause);
        }
    }

    static String printable(String text) {
        return skep.wire.Thrown.printable(text);
    }
}
