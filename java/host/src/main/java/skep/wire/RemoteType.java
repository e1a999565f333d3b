package skep.wire;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A type whose objects cross as handles, and all that a handle's holder can call: an interface, an
 * abstract class that a plugin extends, or a class whose methods the host has named.
 */
public final class RemoteType extends Codec.Fixed {
    final Class<?> type;
    final Types types;
    private final GenericType generic;
    /** Null if all methods are exposed. */
    private final Set<String> exposed;
    private final Map<String, Operation> bySelector = new ConcurrentHashMap<>();
    private final Map<Method, Optional<Operation>> byMethod = new ConcurrentHashMap<>();
    private Index index;

    /** Built on first use, since most of the types that an API names are never called. */
    private final class Index {
        final Map<Type, GenericType> bindings = generic.bindings();
        final Map<String, Method> methodsBySelector = new HashMap<>();
        final Map<String, String> selectorsBySignature = new HashMap<>();
        /** The fields that a stand-in needs for its final methods, which run on the caller's side. */
        Field[] copiedFields = {};
        Codec[] copiedCodecs;
        /** Why this side cannot make a stand-in, or null. */
        String standInObstacle;
    }

    RemoteType(GenericType generic, Types types) {
        this.generic = generic;
        this.types = types;
        type = generic.raw();
        exposed = types.options.handles().get(type);
    }

    /** Returns null if there is none. */
    public Operation operation(String selector) {
        Operation known = bySelector.get(selector);
        if (known != null) return known;
        Index found = index();
        Method method = found.methodsBySelector.get(selector);
        if (method == null) return null;
        bySelector.putIfAbsent(selector, new Operation(this, selector, method, found.bindings));
        return bySelector.get(selector);
    }

    /** An object of this type that passes each call to {@code handler}, and starts as {@code model} did. */
    public Object proxyLike(Object model, InvocationHandler handler) {
        return proxy(handler, type.isInterface() ? null : copiedValues(model));
    }

    /** Returns null for a method that does not cross. */
    Operation operation(Method method) {
        Optional<Operation> known = byMethod.get(method);
        if (known == null) {
            String selector = index().selectorsBySignature.get(signature(method, index().bindings));
            byMethod.put(method, known = Optional.ofNullable(selector == null ? null : operation(selector)));
        }
        return known.orElse(null);
    }

    /** The methods that the holder of a handle may call. */
    List<Method> methods() {
        List<Method> methods = new ArrayList<>();
        for (Method method : type.isInterface() ? List.of(type.getMethods()) : Members.methods(type)) {
            if (crosses(method)) methods.add(method);
        }
        return methods;
    }

    /** Whether a handle of the other type may come back to its owner as this one. */
    boolean accepts(RemoteType other) {
        return other == this || type.getTypeParameters().length == 0 && type.isAssignableFrom(other.type);
    }

    Object proxy(InvocationHandler handler, Object[] copied) {
        if (type.isInterface()) return Proxies.make(type, handler);
        if (index().standInObstacle != null) throw new BadValue(index().standInObstacle);
        Object standIn = Proxies.make(type, handler);
        Field[] fields = index().copiedFields;
        if (copied == null && fields.length > 0) throw new BadValue("expected the fields of " + type.getName());
        try {
            for (int i = 0; i < fields.length; i++) fields[i].set(standIn, copied[i]);
        } catch (IllegalAccessException closed) {
            throw new BadValue(type.getName() + " cannot be copied", closed);
        }
        return standIn;
    }

    /** Why a plugin cannot be called through this type, or null. */
    public String standInObstacle() {
        return type.isInterface() ? null : index().standInObstacle;
    }

    @Override
    void put(Out out, Object value) {
        if (out.hashesIdentity(value)) return;
        Handles.Import held = Handles.importOf(value);
        if (held != null && held.isOf(out.peer) && accepts(held.type)) {
            out.number(Format.RECEIVERS_HANDLE, held.number());
            return;
        }
        if (isExtensionPoint() && types.side == Types.Side.HOST) {
            throw new BadValue(Types.cannotCross(type, "the host has not said which of its methods a plugin may call"));
        }
        boolean hasFields = isExtensionPoint() && types.side == Types.Side.GUEST && index().copiedFields.length > 0;
        if (hasFields) {
            out.enter(Format.LIST, 2);
            out.fields(index().copiedCodecs, copiedValues(value));
        }
        out.number(Format.SENDERS_HANDLE, out.peer.handles.export(value, this));
        if (hasFields) out.leave();
    }

    @Override
    Object get(In in, byte tag) {
        Handles handles = in.peer.handles;
        if (tag == Format.SENDERS_HANDLE) return handles.proxy(in.bits(), this, null);
        if (tag == Format.LIST && isExtensionPoint() && index().copiedFields.length > 0) {
            in.enterList(tag, 2);
            Object[] copied = in.fields(in.tag(), index().copiedCodecs);
            In.expect(in.tag(), Format.SENDERS_HANDLE, "a handle");
            in.leave();
            return handles.proxy(in.bits(), this, copied);
        }
        In.expect(tag, Format.RECEIVERS_HANDLE, "a handle");
        // A handle stands for one type, though its object may have others.
        Handles.Export own = handles.exported(in.bits(), type);
        if (!accepts(own.type)) throw new BadValue("expected a live handle of " + type.getName());
        return own.object;
    }

    private boolean isExtensionPoint() {
        return exposed == null && !type.isInterface();
    }

    private Object[] copiedValues(Object object) {
        Object[] values = new Object[index().copiedFields.length];
        try {
            for (int i = 0; i < values.length; i++) values[i] = index().copiedFields[i].get(object);
        } catch (IllegalAccessException closed) {
            throw new BadValue(type.getName() + " cannot be copied", closed);
        }
        return values;
    }

    private Index index() {
        synchronized (types) {
            if (index == null) {
                Index built = new Index();
                findSelectors(built);
                if (!type.isInterface()) findCopiedFields(built);
                index = built;
            }
            return index;
        }
    }

    /** A method's selector is its name; or, if that is overloaded, as in {@code add(int,java.lang.String)}. */
    private void findSelectors(Index built) {
        Map<String, Map<String, Method>> overloads = new HashMap<>();
        for (Method method : methods()) {
            Map<String, Method> named = overloads.get(method.getName());
            if (named == null) overloads.put(method.getName(), named = new HashMap<>());
            String signature = signature(method, built.bindings);
            Method other = named.get(signature);
            if (other == null || isNarrower(method, other)) named.put(signature, method);
        }
        for (Map<String, Method> named : overloads.values()) {
            int own = 0;
            for (Method method : named.values()) own += isPlatformDefault(method) ? 0 : 1;
            for (Map.Entry<String, Method> entry : named.entrySet()) {
                boolean isAlone = named.size() == 1 || own == 1 && !isPlatformDefault(entry.getValue());
                String selector = isAlone ? entry.getValue().getName() : entry.getKey();
                built.methodsBySelector.put(selector, entry.getValue());
                built.selectorsBySignature.put(entry.getKey(), selector);
            }
        }
    }

    /** A stand-in cannot pass on a final method or a field. That is right only if its state never changes. */
    private void findCopiedFields(Index built) {
        if (Modifier.isFinal(type.getModifiers()) || type.isSealed()) {
            built.standInObstacle = type.getName() + " is final or sealed, so it cannot be a handle; give it a codec()";
            return;
        }
        String local = Proxies.localMember(type);
        if (local == null) return;
        List<Field> fields = new ArrayList<>();
        List<Codec> codecs = new ArrayList<>();
        for (Class<?> each = type; each != null; each = each.getSuperclass()) {
            for (Field field : each.getDeclaredFields()) {
                if (Modifier.isStatic(field.getModifiers())) continue;
                boolean isConstant = isExtensionPoint() && Modifier.isFinal(field.getModifiers());
                Codec codec = isConstant ? types.codec(GenericType.of(field.getGenericType(), built.bindings)) : null;
                if (codec == null || codec.obstacle() != null || codec.canChange() || !field.trySetAccessible()) {
                    built.standInObstacle = type.getName() + " cannot be called across a cell's wall: " + local
                            + " would not see the field " + field.getName() + " of the real object";
                    return;
                }
                fields.add(field);
                codecs.add(codec);
            }
        }
        built.copiedFields = fields.toArray(new Field[0]);
        built.copiedCodecs = codecs.toArray(new Codec[0]);
    }

    private boolean crosses(Method method) {
        int modifiers = method.getModifiers();
        if (method.isSynthetic() || Modifier.isStatic(modifiers) || method.getName().equals("finalize")) return false;
        if (Members.isObjects(method) && !method.getName().equals("toString")) return false;
        if (exposed != null) return exposed.contains(method.getName()) && Modifier.isPublic(modifiers);
        boolean isForRust = types.side == Types.Side.GUEST_OF_RUST;
        if (!isPlatformDefault(method)) return Modifier.isPublic(modifiers) || !isForRust;
        if (combinesFunctions(method)) return !type.isInterface();
        return !isForRust || method.getDeclaringClass() == Iterator.class && method.getName().equals("remove");
    }

    /** Whether it is a method such as {@code andThen}, which runs on the caller's side. */
    public static boolean combinesFunctions(Method method) {
        Class<?> owner = method.getDeclaringClass();
        return method.isDefault() && (owner == Comparator.class || owner.getPackageName().equals("java.util.function"));
    }

    static boolean isPlatformDefault(Method method) {
        return method.isDefault() && Types.isPlatforms(method.getDeclaringClass());
    }

    private static String signature(Method method, Map<Type, GenericType> bindings) {
        StringJoiner signature = new StringJoiner(",", method.getName() + "(", ")");
        for (Type parameter : method.getGenericParameterTypes()) {
            signature.add(GenericType.of(parameter, bindings).raw().getTypeName());
        }
        return signature.toString();
    }

    /** Both sides must choose alike, in whatever order reflection lists the methods. */
    private static boolean isNarrower(Method one, Method other) {
        if (one.getReturnType() != other.getReturnType()) {
            return other.getReturnType().isAssignableFrom(one.getReturnType());
        }
        Class<?> owner = one.getDeclaringClass();
        Class<?> rival = other.getDeclaringClass();
        return rival.isAssignableFrom(owner)
                || !owner.isAssignableFrom(rival) && owner.getName().compareTo(rival.getName()) < 0;
    }
}
