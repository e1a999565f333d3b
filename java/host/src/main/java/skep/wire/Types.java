package skep.wire;

import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Finds the codec of each declared type. That of a type which cannot cross has an obstacle. */
public final class Types {
    /** Where this side is. A host in Rust has no classes, so less can cross to it. */
    public enum Side { HOST, GUEST, GUEST_OF_RUST }

    final Side side;
    final TypeOptions options;
    /** Every class that the host has named: allowed, as a handle, or by a codec. */
    final List<Class<?>> listed = new ArrayList<>();
    private final Map<Class<?>, HostCodec> hostCodecs = new HashMap<>();
    private final Map<GenericType, Codec> exactCodecs = new HashMap<>();
    private final Map<GenericType, Codec> wideCodecs = new HashMap<>();
    private final Map<Class<?>, ExceptionType> exceptionTypes = new HashMap<>();
    private Choices choices;

    /** @throws IllegalArgumentException if one of the options' codecs cannot be used */
    public Types(Side side, TypeOptions options) {
        this.side = side;
        this.options = options;
        listed.addAll(options.allowed());
        listed.addAll(options.handles().keySet());
        for (Class<?> type : options.codecs()) {
            HostCodec codec = new HostCodec(type);
            hostCodecs.put(codec.type, codec);
            listed.add(codec.type);
        }
        // Both sides must number them alike.
        if (listed.size() > 1) listed.sort((one, other) -> one.getName().compareTo(other.getName()));
    }

    /** For skep's own interfaces. */
    public static RemoteType remoteOf(Class<?> type) {
        return new Types(Side.GUEST_OF_RUST, TypeOptions.NONE).remote(type);
    }

    /** The type of a plugin's object or of a service. */
    public RemoteType remote(Class<?> type) {
        if (side == Side.GUEST_OF_RUST && !type.isInterface()) return new RemoteType(GenericType.of(type), this);
        if (exact(GenericType.of(type)) instanceof RemoteType remote) return remote;
        throw new IllegalArgumentException(type.getName()
                + " is not an interface or an abstract class that can be called; name its methods with handle()");
    }

    /** {@code Supplier<type>}. */
    public RemoteType supplierOf(Class<?> type) {
        return (RemoteType) exact(GenericType.of(Supplier.class, GenericType.of(type)));
    }

    /** Whether it is the JDK's. */
    public static boolean isPlatforms(Class<?> type) {
        return type.getClassLoader() == null || type.getClassLoader() == ClassLoader.getPlatformClassLoader();
    }

    Codec[] codecs(Type[] types, Map<Type, GenericType> bindings) {
        Codec[] found = new Codec[types.length];
        for (int i = 0; i < types.length; i++) found[i] = codec(GenericType.of(types[i], bindings));
        return found;
    }

    /** For the type, and for those of its subtypes that are plain or listed. */
    synchronized Codec codec(GenericType type) {
        Codec codec = wideCodecs.get(type);
        if (codec != null) return codec;
        boolean isOpen = Choice.isOpen(type);
        codec = isOpen ? null : exact(type);
        if (isOpen || Choice.hasSubtypes(type.raw(), codec, listed)) codec = new Choice(type.raw(), codec, this);
        Codec earlier = wideCodecs.putIfAbsent(type, codec);
        return earlier == null ? codec : earlier;
    }

    /** For the type alone. */
    synchronized Codec exact(GenericType type) {
        Codec codec = exactCodecs.get(type);
        if (codec != null) return codec;
        if (type.nestsDeeperThan(Format.MAX_TYPE_NESTING) || exactCodecs.size() > Format.MAX_TYPES) {
            return new Codec.Refusing(type.raw().getName() + " nests its type arguments without end");
        }
        try {
            codec = make(type);
        } catch (IllegalArgumentException refused) {
            codec = new Codec.Refusing(refused.getMessage());
        } catch (LinkageError | TypeNotPresentException absent) {
            codec = new Codec.Refusing(type.raw().getName() + " needs a class that is missing: " + absent.getMessage());
        }
        exactCodecs.put(type, codec);
        return codec;
    }

    synchronized Choices choices() {
        if (choices == null) choices = new Choices(listed);
        return choices;
    }

    synchronized ExceptionType exceptionType(Class<?> type) {
        ExceptionType known = exceptionTypes.get(type);
        if (known == null) exceptionTypes.put(type, known = new ExceptionType(type, this));
        return known;
    }

    HostCodec hostCodec(Class<?> type) {
        return hostCodecs.get(type);
    }

    private Codec make(GenericType type) {
        Class<?> raw = type.raw();
        if (hostCodecs.containsKey(raw)) return known(type, new Converted()).fill(hostCodecs.get(raw), this);
        if (options.handles().containsKey(raw)) return new RemoteType(type, this);
        Codec codec = Scalars.of(raw);
        if (codec == null) codec = JdkValues.of(raw, this);
        if (codec == null) codec = Containers.of(type, this);
        if (codec == null) codec = Streams.of(type, this);
        if (codec == null) codec = FutureCodec.of(type, this);
        if (codec == null) codec = JsonTrees.of(raw, this);
        if (codec != null) return codec;
        if (Throwable.class.isAssignableFrom(raw)) return new Throwables(List.of(raw), this, true);
        // These may name themselves, so each is known before its parts are looked at.
        if (raw.isRecord()) return known(type, new Records.Plain()).fill(type, this);
        if (raw.isSealed() && !isPlatforms(raw) && Modifier.isAbstract(raw.getModifiers())) {
            return known(type, new Records.Sealed()).fill(type, this);
        }
        if (raw.isInterface() && !raw.isSealed()) return new RemoteType(type, this);
        if (isPlatforms(raw)) throw new IllegalArgumentException(cannotCross(raw, "it is no plain value of the JDK's"));
        if (Modifier.isAbstract(raw.getModifiers())) return new RemoteType(type, this);
        return known(type, new Beans()).fill(type, this);
    }

    static String cannotCross(Class<?> type, String reason) {
        return type.getName() + " cannot cross, since " + reason + "; give it a codec() or a handle()";
    }

    private <C extends Codec> C known(GenericType type, C codec) {
        exactCodecs.put(type, codec);
        return codec;
    }
}
