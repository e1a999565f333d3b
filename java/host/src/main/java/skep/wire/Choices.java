package skep.wire;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The closed set of classes that a message may pick from: the plain ones, and then the host's. */
final class Choices {
    /** A value is of the first that fits, so a subtype comes before its supertype. */
    private static final String PLAIN = """
            java.lang.String java.lang.Integer java.lang.Long java.lang.Double java.lang.Boolean java.lang.Float
            java.lang.Short java.lang.Byte java.lang.Character java.math.BigDecimal java.math.BigInteger
            java.util.UUID java.sql.Timestamp java.sql.Date java.sql.Time java.util.Date java.time.Duration
            java.time.Instant java.time.LocalDate java.time.LocalDateTime java.time.LocalTime java.time.MonthDay
            java.time.OffsetDateTime java.time.OffsetTime java.time.Period java.time.Year java.time.YearMonth
            java.time.ZoneOffset java.time.ZoneId java.time.ZonedDateTime java.time.DayOfWeek java.time.Month
            java.net.URI java.nio.file.Path java.io.File java.util.Locale java.util.Currency java.util.TimeZone
            java.nio.charset.Charset java.nio.ByteBuffer java.lang.StringBuilder java.lang.CharSequence
            java.util.Optional java.util.Properties java.util.Map java.util.List java.util.Set java.util.Deque
            java.util.Queue java.util.Collection java.lang.Throwable java.sql.NClob java.sql.Clob java.sql.Blob
            """;
    /** These only name the component of an array, or are the value of a {@code Class}. */
    private static final List<Class<?>> COMPONENTS = List.of(Object.class, Number.class, boolean.class, byte.class,
            short.class, char.class, int.class, long.class, float.class, double.class);
    /** The number of {@code Integer}, which is the second of the plain classes. */
    static final int INTEGER = 11;
    private static final int MAX_DIMENSIONS = 8;
    private static final int INDEX_BITS = 20;
    /** An entry is null if this JVM lacks its module. */
    private static final List<Class<?>> PLAIN_CLASSES = load(PLAIN);

    private final List<Class<?>> classes = new ArrayList<>(COMPONENTS);
    private final Map<String, Class<?>> byName = new HashMap<>();
    private final List<Class<?>> listed;

    Choices(List<Class<?>> listed) {
        this.listed = listed;
        classes.addAll(PLAIN_CLASSES);
        classes.addAll(listed);
        for (Class<?> type : classes) {
            if (type != null) byName.put(type.getName(), type);
        }
    }

    /** Classes of the JDK's, by their names. */
    static List<Class<?>> load(String names) {
        List<Class<?>> classes = new ArrayList<>();
        for (String name : names.strip().replace('\n', ' ').split(" ")) {
            try {
                classes.add(Class.forName(name, false, ClassLoader.getPlatformClassLoader()));
            } catch (ClassNotFoundException absent) {
                classes.add(null);
            }
        }
        return classes;
    }

    /** What an object of the class {@code actual} crosses as, where {@code declared} is expected; or null. */
    Class<?> choose(Class<?> actual, Class<?> declared, boolean takesPlain) {
        if (actual.isArray()) return takesPlain ? arrayOf(actual, 0) : null;
        Class<?> best = null;
        for (Class<?> type : listed) {
            boolean fits = type.isAssignableFrom(actual) && declared.isAssignableFrom(type);
            if (fits && (best == null || best.isAssignableFrom(type))) best = type;
        }
        if (best != null || !takesPlain) return best;
        for (Class<?> type : PLAIN_CLASSES) {
            if (type == null || !type.isAssignableFrom(actual)) continue;
            // A copy of a list is a `Serializable`, though `List` is not.
            if (declared.isAssignableFrom(type) || type.isInterface()) return type;
        }
        return null;
    }

    int number(Class<?> type) {
        return type.isArray() ? number(type.getComponentType()) + (1 << INDEX_BITS) : classes.indexOf(type);
    }

    Class<?> numbered(int number) {
        int dimensions = number >> INDEX_BITS;
        int index = number - (dimensions << INDEX_BITS);
        Class<?> type = index < classes.size() && dimensions <= MAX_DIMENSIONS ? classes.get(index) : null;
        if (type == null || dimensions == 0 && index < COMPONENTS.size()) {
            throw new BadValue("a value is of no class that the host allows");
        }
        for (; dimensions > 0; dimensions--) type = type.arrayType();
        return type;
    }

    Class<?> named(String name) {
        if (name.equals(byte[].class.getName())) return byte[].class;
        if (byName.containsKey(name)) return byName.get(name);
        throw new BadValue("a Class must be a plain one, or one that the host lists with allow()");
    }

    private Class<?> arrayOf(Class<?> array, int dimensions) {
        if (!array.isArray()) return classes.contains(array) ? array : null;
        Class<?> component = dimensions < MAX_DIMENSIONS ? arrayOf(array.getComponentType(), dimensions + 1) : null;
        return component == null ? null : array;
    }
}
