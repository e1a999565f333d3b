package skep.wire;

import java.io.InputStream;
import java.io.Reader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.sql.DriverPropertyInfo;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.ZoneId;
import java.util.Arrays;
import java.util.Calendar;
import java.util.Date;
import java.util.GregorianCalendar;
import java.util.HashMap;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.TimeZone;
import java.util.function.Function;
import org.xml.sax.InputSource;

/** The JDK's classes that cross in the form of a simpler type. */
final class JdkValues {
    private JdkValues() {}

    record Buffer(byte[] bytes, int position, int limit, boolean isBigEndian, boolean isReadOnly) {}

    record Table(Map<Object, Object> entries, Map<String, String> defaults) {}

    record Moment(long milliseconds, TimeZone zone, boolean isLenient, int firstDayOfWeek, int daysInFirstWeek) {}

    record Frame(String loader, String module, String version, String type, String method, String file, int line) {}

    record XmlInput(String publicId, String systemId, String encoding, InputStream bytes, Reader characters) {}

    record DriverProperty(String name, String value, String description, boolean isRequired, String[] choices) {}

    /** Returns null for any other type. It goes by names, since a JVM may lack the modules for SQL and XML. */
    static Codec of(Class<?> type, Types types) {
        if (!Types.isPlatforms(type)) return null;
        Function<Class<?>, Codec> form = raw -> types.exact(GenericType.of(raw));
        return switch (type.getName()) {
            case "java.util.Date" -> date(form, Date::from);
            case "java.sql.Date", "java.sql.Time", "java.sql.Timestamp", "java.sql.DriverPropertyInfo" ->
                    Sql.of(type, form);
            case "org.xml.sax.InputSource" -> Xml.input(form);
            case "java.nio.ByteBuffer" ->
                    Converted.mutable(form.apply(Buffer.class), JdkValues::form, JdkValues::buffer, JdkValues::assign);
            case "java.util.Properties" -> Converted.<Properties, Table>mutable(form.apply(Table.class),
                    JdkValues::form, JdkValues::properties, (original, changed) -> {
                        original.keySet().retainAll(changed.keySet());
                        original.putAll(changed);
                    });
            case "java.lang.StringBuilder" -> Converted.<StringBuilder, String>mutable(form.apply(String.class),
                    Object::toString, StringBuilder::new,
                    (original, changed) -> original.replace(0, original.length(), changed.toString()));
            case "java.util.TimeZone" -> Converted.<TimeZone, ZoneId>mutable(form.apply(ZoneId.class),
                    JdkValues::form, TimeZone::getTimeZone, null);
            case "java.util.Calendar", "java.util.GregorianCalendar" -> Converted.<Calendar, Moment>mutable(
                    form.apply(Moment.class), JdkValues::form, JdkValues::calendar, null);
            case "java.util.OptionalInt" -> Converted.<OptionalInt, int[]>immutable(form.apply(int[].class),
                    own -> own.stream().toArray(), all -> Arrays.stream(all).findFirst());
            case "java.util.OptionalLong" -> Converted.<OptionalLong, long[]>immutable(form.apply(long[].class),
                    own -> own.stream().toArray(), all -> Arrays.stream(all).findFirst());
            case "java.util.OptionalDouble" -> Converted.<OptionalDouble, double[]>immutable(form.apply(double[].class),
                    own -> own.stream().toArray(), all -> Arrays.stream(all).findFirst());
            case "java.lang.StackTraceElement" ->
                    Converted.<StackTraceElement, Frame>immutable(form.apply(Frame.class), JdkValues::form,
                            JdkValues::frame);
            case "java.lang.Class" -> Converted.<Class<?>, String>immutable(form.apply(String.class),
                    own -> types.choices().named(own.getName()).getName(), name -> types.choices().named(name));
            default -> null;
        };
    }

    /** As an instant, since {@code toString} drops the milliseconds. */
    private static Codec date(Function<Class<?>, Codec> form, Function<Instant, Date> make) {
        return Converted.<Date, Instant>mutable(form.apply(Instant.class), date -> Instant.ofEpochMilli(date.getTime()),
                make, (original, changed) -> original.setTime(changed.getTime()));
    }

    /** What lies past the limit is left over from an earlier use of the buffer, and stays behind. */
    private static Buffer form(ByteBuffer buffer) {
        byte[] bytes = new byte[buffer.capacity()];
        buffer.get(0, bytes, 0, buffer.limit());
        return new Buffer(bytes, buffer.position(), buffer.limit(), buffer.order() == ByteOrder.BIG_ENDIAN,
                buffer.isReadOnly());
    }

    private static ByteBuffer buffer(Buffer form) {
        ByteBuffer buffer = ByteBuffer.wrap(form.bytes).limit(form.limit).position(form.position);
        return (form.isReadOnly ? buffer.asReadOnlyBuffer() : buffer)
                .order(form.isBigEndian ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN);
    }

    private static void assign(ByteBuffer original, ByteBuffer changed) {
        original.limit(changed.limit()).position(changed.position()).order(changed.order());
        if (!original.isReadOnly()) original.put(0, changed, 0, changed.limit());
    }

    private static Table form(Properties properties) {
        Map<String, String> defaults = new HashMap<>();
        for (String name : properties.stringPropertyNames()) {
            if (!(properties.get(name) instanceof String)) defaults.put(name, properties.getProperty(name));
        }
        return new Table(new HashMap<>(properties), defaults);
    }

    private static Properties properties(Table form) {
        Properties defaults = new Properties();
        defaults.putAll(form.defaults);
        Properties properties = new Properties(defaults.isEmpty() ? null : defaults);
        properties.putAll(form.entries);
        return properties;
    }

    private static ZoneId form(TimeZone zone) {
        if (TimeZone.getTimeZone(zone.toZoneId()).hasSameRules(zone)) return zone.toZoneId();
        throw new BadValue("the time zone " + zone.getID() + " has rules of its own");
    }

    private static Moment form(Calendar calendar) {
        if (calendar.getClass() != GregorianCalendar.class) throw new BadValue("only a Gregorian calendar can cross");
        return new Moment(calendar.getTimeInMillis(), calendar.getTimeZone(), calendar.isLenient(),
                calendar.getFirstDayOfWeek(), calendar.getMinimalDaysInFirstWeek());
    }

    private static Calendar calendar(Moment form) {
        return new Calendar.Builder().setCalendarType("gregory").setInstant(form.milliseconds).setTimeZone(form.zone)
                .setLenient(form.isLenient).setWeekDefinition(form.firstDayOfWeek, form.daysInFirstWeek).build();
    }

    private static Frame form(StackTraceElement frame) {
        // The JDK prints neither its own loaders nor its own version, and a copy would.
        String loader = frame.getClassLoaderName();
        boolean isUsual = loader == null || loader.equals("app") || loader.equals("platform");
        return new Frame(isUsual ? null : loader, frame.getModuleName(), isUsual ? null : frame.getModuleVersion(),
                frame.getClassName(), frame.getMethodName(), frame.getFileName(), frame.getLineNumber());
    }

    private static StackTraceElement frame(Frame form) {
        return new StackTraceElement(printable(form.loader), printable(form.module), printable(form.version),
                printable(form.type), printable(form.method), printable(form.file), form.line);
    }

    private static String printable(String text) {
        return text == null ? null : Thrown.printable(text);
    }

    private static final class Sql {
        static Codec of(Class<?> type, Function<Class<?>, Codec> form) {
            if (type == java.sql.Date.class) return date(form, instant -> new java.sql.Date(instant.toEpochMilli()));
            if (type == Time.class) return date(form, instant -> new Time(instant.toEpochMilli()));
            if (type == Timestamp.class) {
                return Converted.<Timestamp, Instant>mutable(form.apply(Instant.class), Timestamp::toInstant,
                        Timestamp::from, (original, changed) -> {
                            original.setTime(changed.getTime());
                            original.setNanos(changed.getNanos());
                        });
            }
            return Converted.<DriverPropertyInfo, DriverProperty>mutable(form.apply(DriverProperty.class),
                    own -> new DriverProperty(own.name, own.value, own.description, own.required, own.choices),
                    sent -> {
                        DriverPropertyInfo copy = new DriverPropertyInfo(sent.name, sent.value);
                        copy.description = sent.description;
                        copy.required = sent.isRequired;
                        copy.choices = sent.choices;
                        return copy;
                    }, null);
        }
    }

    private static final class Xml {
        static Codec input(Function<Class<?>, Codec> form) {
            return Converted.<InputSource, XmlInput>mutable(form.apply(XmlInput.class),
                    own -> new XmlInput(own.getPublicId(), own.getSystemId(), own.getEncoding(), own.getByteStream(),
                            own.getCharacterStream()),
                    sent -> {
                        InputSource copy = new InputSource(sent.systemId);
                        copy.setPublicId(sent.publicId);
                        copy.setEncoding(sent.encoding);
                        copy.setByteStream(sent.bytes);
                        copy.setCharacterStream(sent.characters);
                        return copy;
                    }, null);
        }
    }
}
