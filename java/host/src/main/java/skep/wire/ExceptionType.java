package skep.wire;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * A class of exception that may be made from a message, its own fields and a cause.
 *
 * <p>Nothing tells what a constructor does with its arguments, so each is tried until one gives
 * the same message.
 */
final class ExceptionType {
    /** What the JDK's exceptions keep in fields that are out of reach, in their constructors' order. */
    private static final Map<String, List<String>> GETTERS = Map.of(
            "java.sql.SQLException", List.of("getSQLState", "getErrorCode"),
            "java.sql.BatchUpdateException", List.of("getUpdateCounts"),
            "java.text.ParseException", List.of("getErrorOffset"),
            "java.net.URISyntaxException", List.of("getInput", "getReason", "getIndex"),
            "java.nio.file.FileSystemException", List.of("getFile", "getOtherFile", "getReason"),
            "javax.script.ScriptException", List.of("getFileName", "getLineNumber", "getColumnNumber"),
            "org.xml.sax.SAXParseException", List.of("getPublicId", "getSystemId", "getLineNumber", "getColumnNumber"));
    /** Passed in place of a message, it shows what a constructor puts around one. */
    private static final String MARK = "\uffff";

    private final Class<?> type;
    private final Types types;
    private final List<Method> getters = new ArrayList<>();
    private final List<Field> fields = new ArrayList<>();
    /** The class of each getter's value, and then of each field. */
    private final List<Class<?>> parts = new ArrayList<>();
    /** Those with the fewest parameters first. */
    private final List<Constructor<?>> constructors = new ArrayList<>();
    private boolean isSql;
    private volatile Codec[] codecs;

    ExceptionType(Class<?> type, Types types) {
        this.type = type;
        this.types = types;
        for (Class<?> each = type; each != null; each = each.getSuperclass()) addGetters(each);
        for (Method getter : getters) parts.add(getter.getReturnType());
        for (Field field : Members.fields(type)) {
            if (!field.trySetAccessible()) return;
            fields.add(field);
            parts.add(field.getType());
        }
        for (Constructor<?> each : type.getDeclaredConstructors()) {
            int at = 0;
            while (at < constructors.size() && constructors.get(at).getParameterCount() <= each.getParameterCount()) {
                at++;
            }
            if (each.trySetAccessible()) constructors.add(at, each);
        }
    }

    boolean canBeMade() {
        return !constructors.isEmpty() && !Modifier.isAbstract(type.getModifiers());
    }

    /** Of the values that {@link #fieldsOf} gives. */
    Codec[] codecs() {
        if (codecs != null) return codecs;
        List<Type> generic = new ArrayList<>(parts.subList(0, getters.size()));
        for (Field field : fields) generic.add(field.getGenericType());
        return codecs = types.codecs(generic.toArray(new Type[0]), Map.of());
    }

    Throwable next(Throwable thrown) {
        return isSql ? Sql.next(thrown) : null;
    }

    void setNext(Throwable copy, Throwable next) {
        if (isSql && next != null) Sql.setNext(copy, next);
    }

    Object[] fieldsOf(Throwable thrown) {
        Object[] values = new Object[parts.size()];
        int at = 0;
        try {
            for (Method getter : getters) values[at++] = getter.invoke(thrown);
            for (Field field : fields) values[at++] = field.get(thrown);
        } catch (ReflectiveOperationException failure) {
            throw new BadValue(type.getName() + " cannot be copied", failure);
        }
        return values;
    }

    /** If no copy has all that was sent, this gives one with the message, or else any. */
    Throwable make(String message, Object[] values, Throwable cause) {
        Throwable best = null;
        for (Constructor<?> constructor : constructors) {
            Class<?>[] parameters = constructor.getParameterTypes();
            // In the last round, no parameter gets the message.
            for (int place = 0; place <= parameters.length; place++) {
                if (place < parameters.length && !parameters[place].isAssignableFrom(String.class)) continue;
                Throwable copy = construct(constructor, place, message, values, cause);
                if (copy != null && !says(copy, message) && place < parameters.length) {
                    Throwable marked = construct(constructor, place, MARK, values, cause);
                    String core = marked == null ? null : core(marked.getMessage(), message);
                    if (core != null) copy = construct(constructor, place, core, values, cause);
                }
                if (copy == null) continue;
                if (says(copy, message) && has(copy, values) && copy.getCause() == cause) return copy;
                if (best == null || likeness(copy, message, values) > likeness(best, message, values)) best = copy;
            }
        }
        if (best == null) throw new BadValue(type.getName() + " refused to be copied");
        return best;
    }

    private int likeness(Throwable copy, String message, Object[] values) {
        return (says(copy, message) ? 2 : 0) + (has(copy, values) ? 1 : 0);
    }

    private static boolean says(Throwable copy, String message) {
        return Objects.equals(copy.getMessage(), message);
    }

    private boolean has(Throwable copy, Object[] values) {
        Object[] own = fieldsOf(copy);
        for (int i = 0; i < getters.size(); i++) {
            if (!Objects.deepEquals(own[i], values[i])) return false;
        }
        return true;
    }

    /** What stands in {@code message} where {@code pattern} has the mark, or null. */
    private static String core(String pattern, String message) {
        int before = pattern == null || message == null ? -1 : pattern.indexOf(MARK);
        if (before < 0) return null;
        String after = pattern.substring(before + MARK.length());
        boolean fits = message.length() >= before + after.length()
                && message.startsWith(pattern.substring(0, before)) && message.endsWith(after);
        return fits ? message.substring(before, message.length() - after.length()) : null;
    }

    /** Each other parameter gets the next value of its class, the cause, or zero. Returns null if refused. */
    private Throwable construct(Constructor<?> constructor, int place, String message, Object[] values,
            Throwable cause) {
        Class<?>[] parameters = constructor.getParameterTypes();
        Object[] arguments = new Object[parameters.length];
        List<Class<?>> unused = new ArrayList<>(parts);
        for (int i = 0; i < parameters.length; i++) {
            int part = i == place ? -1 : unused.indexOf(parameters[i]);
            if (part >= 0) unused.set(part, null);
            boolean takesCause = Throwable.class.isAssignableFrom(parameters[i]) && parameters[i].isInstance(cause);
            arguments[i] = i == place ? message : part >= 0 ? values[part] : takesCause ? cause
                    : Members.zero(parameters[i]);
        }
        try {
            Throwable copy = (Throwable) constructor.newInstance(arguments);
            for (int i = 0; i < fields.size(); i++) fields.get(i).set(copy, values[getters.size() + i]);
            return withCause(copy, cause);
        } catch (ReflectiveOperationException refused) {
            return null;
        }
    }

    private static Throwable withCause(Throwable copy, Throwable cause) {
        try {
            return cause == null || copy.getCause() == cause ? copy : copy.initCause(cause);
        } catch (IllegalStateException hasAnother) {
            copy.addSuppressed(cause);
            return copy;
        }
    }

    private void addGetters(Class<?> owner) {
        isSql |= owner.getName().equals("java.sql.SQLException");
        try {
            for (String name : GETTERS.getOrDefault(owner.getName(), List.of())) getters.add(owner.getMethod(name));
        } catch (NoSuchMethodException missing) {
            throw new IllegalArgumentException(missing);
        }
    }

    /** Apart, since a JVM may lack the module. */
    private static final class Sql {
        static Throwable next(Throwable thrown) {
            return ((SQLException) thrown).getNextException();
        }

        static void setNext(Throwable copy, Throwable next) {
            ((SQLException) copy).setNextException((SQLException) next);
        }
    }
}
