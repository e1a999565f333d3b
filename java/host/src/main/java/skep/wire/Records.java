package skep.wire;

import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The codecs of records, and of sealed types. */
final class Records {
    private Records() {}

    /** A list of the components. It arrives through the canonical constructor, and so its checks. */
    static final class Plain extends Codec {
        private Constructor<?> constructor;
        private Method[] accessors;
        private Codec[] components;
        private String obstacle;
        private boolean canChange = true;

        Codec fill(GenericType type, Types types) {
            RecordComponent[] parts = type.raw().getRecordComponents();
            Class<?>[] raw = new Class<?>[parts.length];
            Type[] generic = new Type[parts.length];
            accessors = new Method[parts.length];
            for (int i = 0; i < parts.length; i++) {
                raw[i] = parts[i].getType();
                generic[i] = parts[i].getGenericType();
                accessors[i] = Members.opened(parts[i].getAccessor());
            }
            components = types.codecs(generic, type.bindings());
            try {
                constructor = Members.opened(type.raw().getDeclaredConstructor(raw));
            } catch (NoSuchMethodException malformed) {
                throw new IllegalArgumentException(type.raw().getName() + " has no canonical constructor");
            }
            obstacle = obstacle(components);
            boolean hasMutablePart = false;
            for (Codec component : components) hasMutablePart |= component.canChange();
            canChange = hasMutablePart;
            return this;
        }

        @Override
        String obstacle() {
            return obstacle;
        }

        @Override
        boolean canChange() {
            return canChange;
        }

        @Override
        void put(Out out, Object record) {
            Object[] values = new Object[accessors.length];
            try {
                for (int i = 0; i < values.length; i++) values[i] = accessors[i].invoke(record);
            } catch (ReflectiveOperationException failure) {
                throw badValue(failure);
            }
            out.fields(components, values);
        }

        @Override
        Object get(In in, byte tag) {
            try {
                return constructor.newInstance(in.fields(tag, components));
            } catch (ReflectiveOperationException failure) {
                throw badValue(failure);
            }
        }

        private BadValue badValue(ReflectiveOperationException failure) {
            Throwable cause = failure instanceof InvocationTargetException ? failure.getCause() : failure;
            return new BadValue("the record " + constructor.getName() + " refused to be copied", cause);
        }
    }

    /** A list of two: the name of a permitted type, and its value. */
    static final class Sealed extends Codec {
        private final Map<Class<?>, Codec> byType = new LinkedHashMap<>();
        private final Map<String, Codec> byName = new HashMap<>();

        Codec fill(GenericType type, Types types) {
            for (Class<?> permitted : type.raw().getPermittedSubclasses()) {
                Codec codec = types.codec(narrowed(type, permitted));
                byType.put(permitted, codec);
                byName.put(permitted.getName(), codec);
            }
            return this;
        }

        /** {@code Ok<String>}, given {@code Result<String>} and {@code Ok<T> implements Result<T>}. */
        private static GenericType narrowed(GenericType sealed, Class<?> permitted) {
            Map<Type, GenericType> bindings = new HashMap<>();
            List<Type> supertypes = new ArrayList<>(List.of(permitted.getGenericInterfaces()));
            supertypes.add(permitted.getGenericSuperclass());
            for (Type above : supertypes) {
                if (above instanceof ParameterizedType generic && generic.getRawType() == sealed.raw()) {
                    Type[] arguments = generic.getActualTypeArguments();
                    for (int i = 0; i < arguments.length; i++) bindings.put(arguments[i], sealed.argument(i));
                }
            }
            GenericType narrowed = new GenericType(permitted, new ArrayList<>());
            for (Type variable : permitted.getTypeParameters()) {
                narrowed.arguments().add(GenericType.of(variable, bindings));
            }
            return narrowed;
        }

        @Override
        void put(Out out, Object value) {
            for (Map.Entry<Class<?>, Codec> permitted : byType.entrySet()) {
                if (!permitted.getKey().isInstance(value)) continue;
                out.enter(Format.LIST, 2);
                out.text(permitted.getKey().getName());
                permitted.getValue().write(out, value);
                out.leave();
                return;
            }
            throw new BadValue("a value is not of its sealed type");
        }

        @Override
        Object get(In in, byte tag) {
            Codec codec = in.enter(tag, Format.LIST) == 2 ? byName.get(in.text()) : null;
            if (codec == null) throw new BadValue("expected one of " + byName.keySet());
            Object value = codec.read(in);
            in.leave();
            return value;
        }
    }
}
