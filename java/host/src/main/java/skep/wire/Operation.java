package skep.wire;

import java.lang.reflect.Method;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;

/** One method of a {@link RemoteType}. */
public final class Operation {
    public final Class<?> owner;
    public final Method method;
    public final Codec[] parameters;
    public final Codec result;
    final String selector;
    final Throwables exceptions;
    /** Why it cannot be called, or null. */
    final String obstacle;
    /** A default method of the JDK's. Unless the object overrides it, it runs on the caller's side. */
    final boolean isInheritable;
    final boolean[] isCopiedBack;
    final boolean copiesBack;
    /** The parameters that the method must leave as they are, since it could only change them in vain. */
    final int[] unchangeable;
    private final List<Class<?>> declared = new ArrayList<>();

    Operation(RemoteType remote, String selector, Method method, Map<Type, GenericType> bindings) {
        Types types = remote.types;
        this.owner = remote.type;
        this.selector = selector;
        this.method = method;
        parameters = types.codecs(method.getGenericParameterTypes(), bindings);
        result = types.codec(GenericType.of(method.getGenericReturnType(), bindings));
        String reason = Codec.obstacle(parameters);
        obstacle = reason != null ? reason : result.obstacle() != null ? result.obstacle()
                : method.trySetAccessible() ? null : "it is out of reach; make it public, or open its package";
        isInheritable = owner.isInterface() && RemoteType.isPlatformDefault(method)
                && types.side != Types.Side.GUEST_OF_RUST;

        for (Type thrown : method.getGenericExceptionTypes()) {
            Class<?> type = GenericType.of(thrown, bindings).raw();
            if (!Error.class.isAssignableFrom(type)) declared.add(type == Throwable.class ? Exception.class : type);
        }
        if (Iterator.class.isAssignableFrom(owner)) {
            if (selector.equals("next")) declared.add(NoSuchElementException.class);
            if (selector.equals("remove")) {
                declared.addAll(List.of(UnsupportedOperationException.class, IllegalStateException.class));
            }
        }
        // What led to an exception of the host's is the host's secret.
        exceptions = new Throwables(declared, types, types.side != Types.Side.HOST);

        isCopiedBack = new boolean[parameters.length];
        boolean isWatched = method.getReturnType() == void.class && types.side != Types.Side.GUEST_OF_RUST;
        int[] watched = new int[parameters.length];
        int count = 0;
        boolean any = false;
        for (int i = 0; i < parameters.length; i++) {
            if (!parameters[i].canChange()) continue;
            any |= isCopiedBack[i] = types.options.copiedBack().contains(TypeOptions.parameter(method, i));
            if (isWatched && !isCopiedBack[i]) watched[count++] = i;
        }
        copiesBack = any;
        unchangeable = Arrays.copyOf(watched, count);
    }

    /** {@code throws Exception} covers the checked ones only. */
    public boolean declares(Throwable thrown) {
        for (Class<?> type : declared) {
            if (type.isInstance(thrown) && !(type == Exception.class && thrown instanceof RuntimeException)) {
                return true;
            }
        }
        return false;
    }

    boolean isOverriddenBy(Object target) {
        try {
            Method own = target.getClass().getMethod(method.getName(), method.getParameterTypes());
            return own.getDeclaringClass() != method.getDeclaringClass();
        } catch (NoSuchMethodException | LinkageError unknown) {
            return true;
        }
    }

    @Override
    public String toString() {
        return owner.getSimpleName() + "." + selector;
    }
}
