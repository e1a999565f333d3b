package skep.wire;

import java.io.File;
import java.lang.invoke.MethodType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URI;
import java.nio.charset.Charset;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.MonthDay;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.Period;
import java.time.Year;
import java.time.YearMonth;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Currency;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;

/** The codecs of immutable values that have no parts. */
final class Scalars {
    private Scalars() {}

    /** Returns null for any other type. */
    static Codec of(Class<?> type) {
        if (type.isEnum()) return constants(type);
        if (type == Scalar.class) return new EventArgument();
        Class<?> box = MethodType.methodType(type).wrap().returnType();
        for (Box kind : Box.values()) {
            if (kind.type == box) return new Boxed(kind, type.isPrimitive());
        }
        if (type == String.class || type == CharSequence.class) return new Text();
        if (type == Locale.class) return new AsText(Scalars::languageTag, Locale::forLanguageTag);
        if (type == Path.class) return new AsText(Scalars::path, Path::of);
        Function<String, ?> parser = type.getClassLoader() == null ? parser(type.getName(), type) : null;
        return parser == null ? null : new AsText(Object::toString, parser);
    }

    private static Function<String, ?> parser(String name, Class<?> type) {
        if (type == BigInteger.class) return BigInteger::new;
        if (type == BigDecimal.class) return Scalars::decimal;
        if (type == UUID.class) return UUID::fromString;
        if (type == URI.class) return URI::create;
        if (type == File.class) return File::new;
        if (type == Charset.class) return Charset::forName;
        if (type == Currency.class) return Currency::getInstance;
        if (!name.startsWith("java.time.")) return null;
        if (type == Duration.class) return Duration::parse;
        if (type == Instant.class) return Instant::parse;
        if (type == LocalDate.class) return LocalDate::parse;
        if (type == LocalDateTime.class) return LocalDateTime::parse;
        if (type == LocalTime.class) return LocalTime::parse;
        if (type == MonthDay.class) return MonthDay::parse;
        if (type == OffsetDateTime.class) return OffsetDateTime::parse;
        if (type == OffsetTime.class) return OffsetTime::parse;
        if (type == Period.class) return Period::parse;
        if (type == Year.class) return text -> Year.of(Integer.parseInt(text));
        if (type == YearMonth.class) return YearMonth::parse;
        if (type == ZoneId.class) return ZoneId::of;
        if (type == ZoneOffset.class) return ZoneOffset::of;
        if (type == ZonedDateTime.class) return ZonedDateTime::parse;
        return null;
    }

    /** Adding 1 to 1e999999999 would take the receiver's heap. */
    private static BigDecimal decimal(String text) {
        BigDecimal number = new BigDecimal(text);
        if (Math.abs((long) number.scale()) > Format.MAX_SHORT_FORM) {
            throw new BadValue("a decimal's exponent is too large");
        }
        return number;
    }

    private static String languageTag(Object locale) {
        String tag = ((Locale) locale).toLanguageTag();
        if (!Locale.forLanguageTag(tag).equals(locale)) throw new BadValue("the locale " + locale + " is ill-formed");
        return tag;
    }

    private static String path(Object path) {
        if (((Path) path).getFileSystem() == FileSystems.getDefault()) return path.toString();
        throw new BadValue("only a path of the default file system can cross");
    }

    private static Codec constants(Class<?> type) {
        Map<String, Object> byName = new HashMap<>();
        for (Object constant : type.getEnumConstants()) byName.put(((Enum<?>) constant).name(), constant);
        return new AsText(constant -> ((Enum<?>) constant).name(), name -> {
            if (!byName.containsKey(name)) throw new BadValue("expected a constant of " + type.getName());
            return byName.get(name);
        });
    }

    private enum Box {
        VOID(Void.class), BOOLEAN(Boolean.class), BYTE(Byte.class), SHORT(Short.class), CHAR(Character.class),
        INT(Integer.class), LONG(Long.class), FLOAT(Float.class), DOUBLE(Double.class);

        final Class<?> type;

        Box(Class<?> type) {
            this.type = type;
        }
    }

    private static final class Boxed extends Codec.Fixed {
        private final Box box;
        private final boolean isPrimitive;

        Boxed(Box box, boolean isPrimitive) {
            this.box = box;
            this.isPrimitive = isPrimitive;
        }

        @Override
        void put(Out out, Object value) {
            switch (box) {
                case BOOLEAN -> out.tag((Boolean) value ? Format.TRUE : Format.FALSE);
                case CHAR -> out.integer((Character) value);
                case FLOAT, DOUBLE ->
                        out.number(Format.FLOAT, Double.doubleToRawLongBits(((Number) value).doubleValue()));
                default -> out.integer(((Number) value).longValue());
            }
        }

        @Override
        Object get(In in, byte tag) {
            if (box == Box.BOOLEAN && (tag == Format.TRUE || tag == Format.FALSE)) return tag == Format.TRUE;
            if (box == Box.DOUBLE && tag == Format.FLOAT) return Double.longBitsToDouble(in.bits());
            if (box == Box.FLOAT && tag == Format.FLOAT) return (float) Double.longBitsToDouble(in.bits());
            if (tag != Format.INT) throw badValue();
            long number = in.bits();
            if (box == Box.LONG) return number;
            if (box == Box.INT && number == (int) number) return (int) number;
            if (box == Box.CHAR && number == (char) number) return (char) number;
            if (box == Box.SHORT && number == (short) number) return (short) number;
            if (box == Box.BYTE && number == (byte) number) return (byte) number;
            throw badValue();
        }

        @Override
        Object absent() {
            if (isPrimitive && box != Box.VOID) throw badValue();
            return null;
        }

        private BadValue badValue() {
            return new BadValue("expected a value of type " + box.type.getSimpleName());
        }
    }

    private static final class Text extends Codec.Fixed {
        @Override
        void put(Out out, Object value) {
            out.text(value.toString());
        }

        @Override
        Object get(In in, byte tag) {
            return in.text(tag);
        }
    }

    /** A value that crosses as a short text. */
    private static final class AsText extends Codec.Fixed {
        private final Function<Object, String> printer;
        private final Function<String, ?> parser;

        AsText(Function<Object, String> printer, Function<String, ?> parser) {
            this.printer = printer;
            this.parser = parser;
        }

        @Override
        void put(Out out, Object value) {
            out.text(printer.apply(value));
        }

        @Override
        Object get(In in, byte tag) {
            String text = in.text(tag);
            if (text.length() > Format.MAX_SHORT_FORM) {
                throw new BadValue("a date, name or number has more than " + Format.MAX_SHORT_FORM + " characters");
            }
            return parser.apply(text);
        }
    }

    private static final class EventArgument extends Codec.Fixed {
        @Override
        void put(Out out, Object scalar) {
            Object value = ((Scalar) scalar).value();
            if (value instanceof Long number) {
                out.integer(number);
            } else if (value instanceof Double number) {
                out.number(Format.FLOAT, Double.doubleToRawLongBits(number));
            } else {
                out.text((String) value);
            }
        }

        @Override
        Object get(In in, byte tag) {
            if (tag == Format.INT) return new Scalar(in.bits());
            return new Scalar(tag == Format.FLOAT ? (Object) Double.longBitsToDouble(in.bits()) : in.text(tag));
        }
    }
}
