package skep.wire;

import java.io.Serializable;
import java.lang.reflect.Modifier;
import java.time.temporal.Temporal;
import java.time.temporal.TemporalAccessor;
import java.time.temporal.TemporalAmount;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The codec of a declared type whose values may be of several classes, all among the {@link Choices}. */
final class Choice extends Codec {
    /** These say too little of a value for it to cross as them. */
    private static final List<Class<?>> OPEN = List.of(Object.class, Number.class, Serializable.class, Cloneable.class,
            Temporal.class, TemporalAccessor.class, TemporalAmount.class);
    private static final int UNNUMBERED = -1;
    private static final Codec INTEGER = Scalars.of(Integer.class);

    private final Class<?> declared;
    /** For a value of no chosen class. Null if the declared type is open. */
    private final Codec fallback;
    private final boolean takesPlain;
    private final Types types;
    private final Map<Class<?>, Alternative> byClass = new ConcurrentHashMap<>();
    private final Map<Integer, Alternative> byNumber = new ConcurrentHashMap<>();

    private record Alternative(int number, Codec codec) {}

    Choice(Class<?> declared, Codec fallback, Types types) {
        this.declared = declared;
        this.fallback = fallback;
        this.types = types;
        takesPlain = fallback == null || declared == Date.class;
    }

    static boolean isOpen(GenericType type) {
        return OPEN.contains(type.raw()) || type.raw() == Comparable.class && type.argument(0).raw() == Object.class;
    }

    static boolean hasSubtypes(Class<?> declared, Codec exact, List<Class<?>> listed) {
        if (declared == Date.class) return true;
        // These know their subtypes already. A collection is a copy, whatever its class.
        if (Modifier.isFinal(declared.getModifiers()) || exact instanceof Throwables || exact instanceof Records.Sealed
                || exact instanceof CollectionCodec || exact instanceof MapCodec) {
            return false;
        }
        for (Class<?> type : listed) {
            if (type != declared && declared.isAssignableFrom(type)) return true;
        }
        return false;
    }

    @Override
    void put(Out out, Object value) {
        if (fallback == null && putUsual(out, value)) return;
        Handles.Import held = fallback == null ? Handles.importOf(Streams.unwrap(value)) : null;
        if (held != null && out.hashesIdentity(value)) return;
        if (held != null && held.isOf(out.peer)) {
            out.number(Format.RECEIVERS_HANDLE, held.number());
            return;
        }
        Alternative chosen = byClass.get(value.getClass());
        if (chosen == null) byClass.put(value.getClass(), chosen = choose(value.getClass()));
        if (chosen.number != UNNUMBERED) out.prefix(Format.TYPED, chosen.number);
        chosen.codec.write(out, value);
    }

    @Override
    Object get(In in, byte tag) {
        Object value;
        if (tag == Format.TYPED) {
            int number = in.count();
            value = (number == Choices.INTEGER ? INTEGER : numbered(number)).read(in, in.prefixedTag());
        } else {
            value = fallback == null ? untyped(in, tag) : fallback.read(in, tag);
        }
        if (!declared.isInstance(value)) throw new BadValue("expected a value of type " + declared.getName());
        return value;
    }

    /** A short cut for the classes of most values. Returns false for any other. */
    private static boolean putUsual(Out out, Object value) {
        if (value instanceof String text) {
            out.text(text);
        } else if (value instanceof Integer number) {
            out.prefix(Format.TYPED, Choices.INTEGER);
            out.integer(number);
        } else if (value instanceof Long number) {
            out.integer(number);
        } else if (value instanceof Double number) {
            out.number(Format.FLOAT, Double.doubleToRawLongBits(number));
        } else if (value instanceof Boolean isTrue) {
            out.tag(isTrue ? Format.TRUE : Format.FALSE);
        } else {
            return false;
        }
        return true;
    }

    private Alternative choose(Class<?> actual) {
        Class<?> chosen = types.choices().choose(actual, declared, takesPlain);
        if (fallback != null && (chosen == null || chosen == declared)) return new Alternative(UNNUMBERED, fallback);
        if (chosen == null) {
            throw new BadValue(actual.getTypeName() + " is no plain value, so it cannot cross as "
                    + declared.getSimpleName() + "; list it with allow()");
        }
        return new Alternative(types.choices().number(chosen), codecOf(chosen));
    }

    private Codec numbered(int number) {
        Alternative known = byNumber.get(number);
        if (known != null) return known.codec;
        Class<?> type = types.choices().numbered(number);
        // Checked first, so that no constructor runs for a value that is then refused.
        boolean isPlainContainer = fallback == null && type.isInterface() && !types.listed.contains(type);
        if (!declared.isAssignableFrom(type) && !isPlainContainer) {
            throw new BadValue("expected a value of type " + declared.getName());
        }
        byNumber.put(number, known = new Alternative(number, codecOf(type)));
        return known.codec;
    }

    /** A value that its tag alone describes. A host in Rust sends only these. */
    private Object untyped(In in, byte tag) {
        return switch (tag) {
            case Format.SHORT_TEXT, Format.TEXT -> in.text(tag);
            case Format.INT -> (Object) in.bits();
            case Format.FLOAT -> (Object) Double.longBitsToDouble(in.bits());
            case Format.TRUE, Format.FALSE -> (Object) (tag == Format.TRUE);
            case Format.LIST -> codecOf(List.class).get(in, tag);
            case Format.MAP -> codecOf(Map.class).get(in, tag);
            case Format.RECEIVERS_HANDLE -> Streams.stream(in.peer.handles.exported(in.bits(), Object.class).object);
            default -> in.array(Primitive.tagged(tag));
        };
    }

    private Codec codecOf(Class<?> type) {
        return types.exact(GenericType.of(type));
    }
}
