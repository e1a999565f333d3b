package skep.host;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import skep.wire.Members;
import skep.wire.TypeOptions;

/** Collects and checks what a builder is told about types. */
final class TypeChoices {
    private final Set<Class<?>> allowed = new LinkedHashSet<>();
    private final Map<Class<?>, Set<String>> handles = new HashMap<>();
    private final Set<Class<?>> codecs = new LinkedHashSet<>();
    private final Set<String> copiedBack = new HashSet<>();

    void allow(Class<?>... classes) {
        for (Class<?> type : classes) {
            if (type.isPrimitive() || type.isArray() || type.isAssignableFrom(int[].class) || type == Number.class) {
                throw new IllegalArgumentException("list the classes of the values, not " + type.getTypeName());
            }
            allowed.add(type);
        }
    }

    void codec(Class<?> codec) {
        codecs.add(codec);
    }

    void handle(Class<?> type, String... methods) {
        if (type == Object.class || type.isArray() || type.isPrimitive()) {
            throw new IllegalArgumentException(type.getTypeName() + " cannot be a handle");
        }
        Set<String> unknown = new LinkedHashSet<>(List.of(methods));
        unknown.removeAll(publicNames(type));
        if (!unknown.isEmpty()) throw new IllegalArgumentException(type.getName() + " has no public method " + unknown);
        Set<String> names = new HashSet<>(handles.getOrDefault(type, Set.of()));
        names.addAll(List.of(methods));
        handles.put(type, Set.copyOf(names));
    }

    void copyBack(Class<?> type, String name, int... arguments) {
        int mostParameters = 0;
        for (Method method : type.isInterface() ? List.of(type.getMethods()) : Members.methods(type)) {
            if (!method.getName().equals(name)) continue;
            mostParameters = Math.max(mostParameters, method.getParameterCount());
            for (int i = 0; i < method.getParameterCount() && arguments.length == 0; i++) {
                copiedBack.add(TypeOptions.parameter(method, i));
            }
            for (int argument : arguments) copiedBack.add(TypeOptions.parameter(method, argument));
        }
        boolean exists = mostParameters > 0;
        for (int argument : arguments) exists &= argument >= 0 && argument < mostParameters;
        if (!exists) {
            throw new IllegalArgumentException(type.getName() + " has no method " + name + " with such arguments");
        }
    }

    void addAll(TypeChoices other) {
        allowed.addAll(other.allowed);
        handles.putAll(other.handles);
        codecs.addAll(other.codecs);
        copiedBack.addAll(other.copiedBack);
    }

    /** To give an object as a service is to expose its type's public methods, unless some are named. */
    TypeOptions options(Set<Class<?>> services) {
        Map<Class<?>, Set<String>> exposed = new HashMap<>(handles);
        for (Class<?> service : services) {
            if (!service.isInterface()) exposed.putIfAbsent(service, publicNames(service));
        }
        return new TypeOptions(List.copyOf(allowed), exposed, List.copyOf(codecs), Set.copyOf(copiedBack));
    }

    private static Set<String> publicNames(Class<?> type) {
        Set<String> names = new HashSet<>();
        for (Method method : Members.methods(type)) {
            if (Modifier.isPublic(method.getModifiers())) names.add(method.getName());
        }
        return names;
    }
}
