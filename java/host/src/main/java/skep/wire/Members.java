package skep.wire;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Questions about the fields and methods of a class. */
public final class Members {
    private Members() {}

    static <T extends AccessibleObject> T opened(T member) {
        if (member.trySetAccessible()) return member;
        throw new IllegalArgumentException(member + " is out of reach; make it public, or open its package");
    }

    /** The fields that are an object's state, those of its superclasses first. The JDK's are left out. */
    static List<Field> fields(Class<?> type) {
        List<Field> fields = new ArrayList<>();
        for (Class<?> each = type; each != null && !Types.isPlatforms(each); each = each.getSuperclass()) {
            int at = 0;
            for (Field field : each.getDeclaredFields()) {
                if ((field.getModifiers() & (Modifier.STATIC | Modifier.TRANSIENT)) == 0) fields.add(at++, field);
            }
        }
        return fields;
    }

    /** The instance methods that other classes can call: one for each descriptor, and none of {@code Object}'s. */
    public static List<Method> methods(Class<?> type) {
        Map<String, Method> found = new LinkedHashMap<>();
        for (Class<?> each = type; !type.isInterface() && each != Object.class; each = each.getSuperclass()) {
            for (Method method : each.getDeclaredMethods()) add(method, found);
        }
        for (Method method : type.getMethods()) {
            if (method.getDeclaringClass().isInterface()) add(method, found);
        }
        return new ArrayList<>(found.values());
    }

    /** Whether it is {@code equals}, {@code hashCode} or {@code toString}. */
    public static boolean isObjects(Method method) {
        return switch (method.getName()) {
            case "hashCode", "toString" -> method.getParameterCount() == 0;
            case "equals" -> Arrays.equals(method.getParameterTypes(), new Class<?>[] {Object.class});
            default -> false;
        };
    }

    public static String descriptor(Method method) {
        StringBuilder descriptor = new StringBuilder("(");
        for (Class<?> parameter : method.getParameterTypes()) descriptor.append(parameter.descriptorString());
        return descriptor.append(')').append(method.getReturnType().descriptorString()).toString();
    }

    /** Null, false or 0. */
    static Object zero(Class<?> type) {
        return Array.get(Array.newInstance(type, 1), 0);
    }

    private static void add(Method method, Map<String, Method> found) {
        if (method.isSynthetic() || (method.getModifiers() & (Modifier.STATIC | Modifier.PRIVATE)) != 0) return;
        found.putIfAbsent(method.getName() + descriptor(method), method);
    }
}
