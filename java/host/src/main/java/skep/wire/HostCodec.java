package skep.wire;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.util.Map;

/** An object of a class that implements {@code skep.host.Codec}, which a cell has only as a copy. */
final class HostCodec {
    private static final String INTERFACE = "skep.host.Codec";

    final Class<?> type;
    final GenericType form;
    private final Object codec;
    private final Method encode;
    private final Method decode;

    HostCodec(Class<?> implementation) {
        try {
            Class<?> api = Class.forName(INTERFACE, false, implementation.getClassLoader());
            Map<Type, GenericType> bindings = GenericType.of(implementation).bindings();
            TypeVariable<?>[] variables = api.getTypeParameters();
            type = GenericType.of(variables[0], bindings).raw();
            form = GenericType.of(variables[1], bindings);
            codec = Members.opened(implementation.getDeclaredConstructor()).newInstance();
            encode = api.getMethod("encode", Object.class);
            decode = api.getMethod("decode", Object.class);
        } catch (ReflectiveOperationException failure) {
            throw new IllegalArgumentException(
                    "the codec " + implementation.getName() + " needs a constructor without parameters", failure);
        }
        if (type == Object.class || type == form.raw()) {
            throw new IllegalArgumentException("the codec " + implementation.getName() + " must name two classes");
        }
    }

    Object encode(Object value) {
        return run(encode, value);
    }

    Object decode(Object form) {
        return run(decode, form);
    }

    private Object run(Method method, Object argument) {
        try {
            return method.invoke(codec, argument);
        } catch (ReflectiveOperationException failure) {
            throw new BadValue("the codec of " + type.getName() + " refused a value",
                    failure instanceof InvocationTargetException ? failure.getCause() : failure);
        }
    }
}
