package skep.wire;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * The codec of a bean or a plain class: a list of its fields.
 *
 * <p>A copy is made by a constructor, and then by the setters, so the checks of both hold. Other
 * fields are set directly. If the result differs from what was sent, it is refused.
 */
final class Beans extends Codec {
    private Class<?> type;
    private Field[] fields;
    private Codec[] codecs;
    /** Null for a field that has none. */
    private Method[] setters;
    private BeanConstructor constructor;
    private boolean[] isConstructed;
    private String obstacle;
    /** Why the host does not send this class, or null. */
    private String secret;

    Codec fill(GenericType generic, Types types) {
        type = generic.raw();
        try {
            findFields(generic.bindings(), types);
            constructor = new BeanConstructor(type, fields);
            isConstructed = constructor.setsField();
        } catch (IllegalArgumentException refused) {
            obstacle = Types.cannotCross(type, refused.getMessage());
        }
        return this;
    }

    @Override
    String obstacle() {
        return obstacle;
    }

    @Override
    boolean isAssignable() {
        return true;
    }

    @Override
    void put(Out out, Object bean) {
        if (obstacle != null) throw new BadValue(obstacle);
        if (secret != null && out.peer != null) throw new BadValue(secret);
        if (bean.getClass() != type) {
            throw new BadValue(bean.getClass().getName() + " would lose what it adds to " + type.getName()
                    + "; list it with allow()");
        }
        out.enter(Format.LIST, fields.length);
        for (int i = 0; i < fields.length; i++) codecs[i].write(out, valueOf(i, bean));
        out.leave();
    }

    @Override
    Object get(In in, byte tag) {
        if (obstacle != null) throw new BadValue(obstacle);
        Object[] values = in.fields(tag, codecs);
        Object bean;
        try {
            bean = constructor.make(values);
            for (int i = 0; i < fields.length; i++) {
                // A setter may refuse the null that its field starts with.
                if (setters[i] != null && !isConstructed[i] && !isSame(valueOf(i, bean), values[i])) {
                    setters[i].invoke(bean, values[i]);
                }
            }
            for (int i = 0; i < fields.length; i++) {
                if (setters[i] == null && !isConstructed[i]) fields[i].set(bean, values[i]);
            }
        } catch (ReflectiveOperationException failure) {
            throw new BadValue(type.getName() + " refused to be copied",
                    failure instanceof InvocationTargetException ? failure.getCause() : failure);
        }
        for (int i = 0; i < fields.length; i++) {
            if (setters[i] == null && !isConstructed[i]) continue;
            Object kept = valueOf(i, bean);
            if (!isSame(kept, values[i]) && !Digest.areSame(codecs[i], kept, values[i])) {
                throw new BadValue(Types.cannotCross(type, "its constructor or setter changes " + fields[i].getName()));
            }
        }
        return bean;
    }

    @Override
    Runnable assignment(Object original, Object changed) {
        Runnable all = null;
        for (int i = 0; i < fields.length; i++) {
            Object old = valueOf(i, original);
            Object value = valueOf(i, changed);
            if (isSame(old, value)) continue;
            // A setter's defensive copy must not replace the caller's own object.
            if ((setters[i] != null || isConstructed[i]) && Digest.areSame(codecs[i], old, value)) continue;
            Field field = fields[i];
            if (Modifier.isFinal(field.getModifiers())) {
                if (Digest.areSame(codecs[i], old, value)) continue;
                throw new BadValue(type.getName() + "." + field.getName() + " is final, and came back changed");
            }
            Runnable earlier = all;
            all = () -> {
                if (earlier != null) earlier.run();
                try {
                    field.set(original, value);
                } catch (IllegalAccessException closed) {
                    throw new IllegalStateException(closed);
                }
            };
        }
        return all;
    }

    /** The same object, or an equal text or number. */
    static boolean isSame(Object one, Object other) {
        boolean isPlain = one instanceof String || one instanceof Number || one instanceof Boolean
                || one instanceof Character;
        return one == other || isPlain && Objects.equals(one, other);
    }

    private Object valueOf(int index, Object bean) {
        try {
            return fields[index].get(bean);
        } catch (IllegalAccessException closed) {
            throw new BadValue(type.getName() + " cannot be copied", closed);
        }
    }

    private void findFields(Map<Type, GenericType> bindings, Types types) {
        Class<?> base = type;
        while (!Types.isPlatforms(base)) base = base.getSuperclass();
        if (base != Object.class) throw new IllegalArgumentException("it extends " + base.getName());
        fields = Members.fields(type).toArray(new Field[0]);
        codecs = new Codec[fields.length];
        setters = new Method[fields.length];
        List<Method> methods = Members.methods(type);
        for (int i = 0; i < fields.length; i++) {
            Field field = Members.opened(fields[i]);
            if (field.isSynthetic()) throw new IllegalArgumentException("it is an inner class");
            codecs[i] = types.codec(GenericType.of(field.getGenericType(), bindings));
            if (codecs[i].obstacle() != null) {
                throw new IllegalArgumentException("its field " + field.getName() + " is of "
                        + field.getGenericType().getTypeName());
            }
            setters[i] = setter(field, methods);
            boolean isHidden = Modifier.isPrivate(field.getModifiers()) && !hasGetter(field, methods);
            if (isHidden && types.side == Types.Side.HOST && !types.listed.contains(type)) {
                secret = "a copy of " + type.getName() + " would show the plugin its private field " + field.getName()
                        + "; list the class with allow(), or make the field transient";
            }
        }
    }

    private static Method setter(Field field, List<Method> methods) {
        for (Method method : methods) {
            boolean fits = method.getParameterCount() == 1 && method.getParameterTypes()[0] == field.getType();
            if (fits && isNamed(method, "set", field) && method.trySetAccessible()) return method;
        }
        return null;
    }

    private static boolean hasGetter(Field field, List<Method> methods) {
        for (Method method : methods) {
            if (method.getParameterCount() > 0 || method.getReturnType() == void.class) continue;
            if (isNamed(method, "get", field) || isNamed(method, "is", field) || isNamed(method, "", field)) {
                return true;
            }
        }
        return false;
    }

    private static boolean isNamed(Method method, String prefix, Field field) {
        return method.getName().equalsIgnoreCase(prefix + field.getName());
    }
}
