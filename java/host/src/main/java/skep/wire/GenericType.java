package skep.wire;

import java.lang.reflect.GenericArrayType;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A declared type with no variable or wildcard left. An array's argument is its component. */
record GenericType(Class<?> raw, List<GenericType> arguments) {
    static final GenericType OBJECT = new GenericType(Object.class, List.of());

    static GenericType of(Class<?> raw, GenericType... arguments) {
        return new GenericType(raw, raw.isArray() ? List.of(of(raw.getComponentType())) : List.of(arguments));
    }

    static GenericType of(Type type, Map<Type, GenericType> bindings) {
        if (type instanceof Class<?> raw) {
            return of(raw);
        } else if (type instanceof GenericArrayType array) {
            GenericType component = of(array.getGenericComponentType(), bindings);
            return new GenericType(component.raw.arrayType(), List.of(component));
        } else if (type instanceof ParameterizedType generic) {
            List<GenericType> arguments = new ArrayList<>();
            for (Type argument : generic.getActualTypeArguments()) arguments.add(of(argument, bindings));
            return new GenericType((Class<?>) generic.getRawType(), arguments);
        } else if (type instanceof WildcardType wildcard) {
            Type[] lower = wildcard.getLowerBounds();
            return of(lower.length > 0 ? lower[0] : wildcard.getUpperBounds()[0], bindings);
        }
        Type bound = ((TypeVariable<?>) type).getBounds()[0];
        // Erased, since it may name the variable again, as in `T extends Comparable<T>`.
        GenericType erased = of(bound instanceof ParameterizedType generic ? generic.getRawType() : bound, bindings);
        GenericType given = bindings.get(type);
        return given != null && erased.raw.isAssignableFrom(given.raw) ? given : erased;
    }

    /** That of a raw type is {@code Object}. */
    GenericType argument(int index) {
        return index < arguments.size() ? arguments.get(index) : OBJECT;
    }

    /** What the variables of this type and of its supertypes stand for. */
    Map<Type, GenericType> bindings() {
        Map<Type, GenericType> bindings = new HashMap<>();
        TypeVariable<?>[] variables = raw.getTypeParameters();
        for (int i = 0; i < arguments.size(); i++) bindings.put(variables[i], arguments.get(i));
        for (Type above : raw.getGenericInterfaces()) bindings.putAll(of(above, bindings).bindings());
        if (raw.getSuperclass() != null) bindings.putAll(of(raw.getGenericSuperclass(), bindings).bindings());
        return bindings;
    }

    boolean nestsDeeperThan(int levels) {
        for (GenericType argument : arguments) {
            if (levels == 1 || argument.nestsDeeperThan(levels - 1)) return true;
        }
        return false;
    }

    // A record's own versions of these two take a JVM 30 ms to link.
    @Override
    public boolean equals(Object other) {
        return other instanceof GenericType type && raw == type.raw && arguments.equals(type.arguments);
    }

    @Override
    public int hashCode() {
        return 31 * raw.hashCode() + arguments.hashCode();
    }
}
