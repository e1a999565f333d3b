package skep.wire;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The codec of exceptions. One arrives as the nearest of its superclasses that the receiver may
 * make: a declared one, a usual one of the JDK's, or one that the host lists.
 *
 * <p>It is a list: the name of that class, the name of its own, its message, its fields, its cause,
 * the next {@code SQLException}, those suppressed, and its stack trace.
 */
final class Throwables extends Codec.Fixed {
    private static final String USUAL = """
            java.lang.Throwable java.lang.Exception java.lang.RuntimeException java.lang.Error
            java.lang.ArithmeticException java.lang.ArrayIndexOutOfBoundsException java.lang.AssertionError
            java.lang.ClassCastException java.lang.ClassNotFoundException java.lang.IllegalArgumentException
            java.lang.IllegalStateException java.lang.IndexOutOfBoundsException java.lang.InterruptedException
            java.lang.NoClassDefFoundError java.lang.NoSuchMethodException java.lang.NullPointerException
            java.lang.NumberFormatException java.lang.ReflectiveOperationException java.lang.SecurityException
            java.lang.StackOverflowError java.lang.StringIndexOutOfBoundsException
            java.lang.UnsupportedOperationException java.io.EOFException java.io.FileNotFoundException
            java.io.IOException java.io.InterruptedIOException java.io.UncheckedIOException
            java.io.UnsupportedEncodingException java.net.ConnectException java.net.MalformedURLException
            java.net.SocketException java.net.SocketTimeoutException java.net.URISyntaxException
            java.net.UnknownHostException java.nio.file.AccessDeniedException java.nio.file.FileAlreadyExistsException
            java.nio.file.FileSystemException java.nio.file.NoSuchFileException java.text.ParseException
            java.time.DateTimeException java.util.ConcurrentModificationException java.util.NoSuchElementException
            java.util.concurrent.CancellationException java.util.concurrent.CompletionException
            java.util.concurrent.ExecutionException java.util.concurrent.TimeoutException
            java.sql.BatchUpdateException java.sql.SQLDataException java.sql.SQLException
            java.sql.SQLFeatureNotSupportedException java.sql.SQLIntegrityConstraintViolationException
            java.sql.SQLInvalidAuthorizationSpecException java.sql.SQLNonTransientConnectionException
            java.sql.SQLNonTransientException java.sql.SQLRecoverableException java.sql.SQLSyntaxErrorException
            java.sql.SQLTimeoutException java.sql.SQLTransactionRollbackException
            java.sql.SQLTransientConnectionException java.sql.SQLTransientException java.sql.SQLWarning
            javax.script.ScriptException org.xml.sax.SAXException org.xml.sax.SAXNotRecognizedException
            org.xml.sax.SAXNotSupportedException org.xml.sax.SAXParseException
            """;
    private static final int PARTS = 8;
    /** Of one exception, with its causes and all that they suppress. Any more are left out. */
    private static final int MAX_LINKED = 32;
    private static final int MAX_FRAMES = 64;

    private final List<Class<?>> declared;
    private final Types types;
    /** If not, only the class, message and fields are sent. */
    private final boolean sendsDetails;

    private static final class Usual {
        static final Map<String, Class<?>> BY_NAME = new HashMap<>();

        static {
            for (Class<?> type : Choices.load(USUAL)) {
                if (type != null) BY_NAME.put(type.getName(), type);
            }
        }
    }

    /** Suppressed by a copy that is not of the original's class, and says what that was. */
    private static final class OriginalClass extends Throwable {
        private static final long serialVersionUID = 1;

        OriginalClass(String name) {
            super(name, null, false, false);
        }
    }

    Throwables(List<Class<?>> declared, Types types, boolean sendsDetails) {
        this.declared = declared;
        this.types = types;
        this.sendsDetails = sendsDetails;
    }

    @Override
    void put(Out out, Object thrown) {
        if (out.hashesIdentity(thrown)) return;
        writeLinked(out, (Throwable) thrown, Collections.newSetFromMap(new IdentityHashMap<>()));
    }

    @Override
    Object get(In in, byte tag) {
        Throwable copy = readAny(in, tag);
        if (declared.get(0).isInstance(copy)) return copy;
        throw new BadValue("expected a " + declared.get(0).getName());
    }

    /** Reads an exception that need not be of a declared class. Returns null for none. */
    Throwable readAny(In in, byte tag) {
        return readLinked(in, tag, new int[1]);
    }

    private void writeLinked(Out out, Throwable thrown, Set<Throwable> seen) {
        if (thrown == null || seen.size() >= MAX_LINKED || !seen.add(thrown)) {
            out.tag(Format.NULL);
            return;
        }
        Class<?> nearest = thrown.getClass();
        while (find(nearest.getName()) != nearest || !types.exceptionType(nearest).canBeMade()) {
            nearest = nearest.getSuperclass();
        }
        ExceptionType type = types.exceptionType(nearest);
        String className = sendsDetails ? thrown.getClass().getName() : nearest.getName();
        List<Throwable> suppressed = new ArrayList<>();
        for (Throwable each : sendsDetails ? thrown.getSuppressed() : new Throwable[0]) {
            if (each instanceof OriginalClass) className = each.getMessage();
            else if (suppressed.size() < MAX_LINKED) suppressed.add(each);
        }
        out.budget.spend(Format.EXCEPTION_BYTES);
        out.enter(Format.LIST, PARTS);
        out.text(nearest.getName());
        out.text(className);
        out.text(Thrown.cut(thrown.getMessage()));
        out.fields(type.codecs(), type.fieldsOf(thrown));
        writeLinked(out, sendsDetails ? thrown.getCause() : null, seen);
        writeLinked(out, sendsDetails ? type.next(thrown) : null, seen);
        out.enter(Format.LIST, suppressed.size());
        for (Throwable each : suppressed) writeLinked(out, each, seen);
        out.leave();
        StackTraceElement[] frames = sendsDetails ? thrown.getStackTrace() : null;
        framesCodec().write(out, frames == null ? null : Arrays.copyOf(frames, Math.min(frames.length, MAX_FRAMES)));
        out.leave();
    }

    private Throwable readLinked(In in, byte tag, int[] count) {
        if (tag == Format.NULL) return null;
        if (++count[0] > MAX_LINKED) throw new BadValue("an exception links more than " + MAX_LINKED + " others");
        in.budget.spend(Format.EXCEPTION_BYTES);
        in.enterList(tag, PARTS);
        Class<?> made = find(in.text());
        if (made == null) throw new BadValue("an exception is of no class that the host allows");
        ExceptionType type = types.exceptionType(made);
        String className = Thrown.cut(in.text());
        String message = Thrown.cut(in.text());
        Object[] fields = in.fields(in.tag(), type.codecs());
        Throwable copy = type.make(message, fields, readLinked(in, in.tag(), count));
        type.setNext(copy, readLinked(in, in.tag(), count));
        for (int left = in.enter(in.tag(), Format.LIST); left > 0; left--) {
            Throwable suppressed = readLinked(in, in.tag(), count);
            if (suppressed != null) copy.addSuppressed(suppressed);
        }
        in.leave();
        if (framesCodec().read(in) instanceof StackTraceElement[] frames) copy.setStackTrace(frames);
        in.leave();
        if (!made.getName().equals(className)) copy.addSuppressed(new OriginalClass(Thrown.printable(className)));
        return copy;
    }

    /** Returns null unless a class of this name may be made. */
    private Class<?> find(String name) {
        for (List<Class<?>> classes : List.of(declared, types.listed)) {
            for (Class<?> type : classes) {
                if (type.getName().equals(name) && Throwable.class.isAssignableFrom(type)) return type;
            }
        }
        return Usual.BY_NAME.get(name);
    }

    private Codec framesCodec() {
        return types.exact(GenericType.of(StackTraceElement[].class));
    }
}
