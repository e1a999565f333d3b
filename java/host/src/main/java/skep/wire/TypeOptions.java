package skep.wire;

import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What a host has chosen about its types.
 *
 * @param allowed the classes that may cross where a wider type is declared
 * @param handles the types that cross as handles, each with the names of the methods that it exposes
 * @param codecs the classes that implement {@code skep.host.Codec}
 * @param copiedBack the parameters whose changes come back, each as {@link #parameter} names it
 */
public record TypeOptions(List<Class<?>> allowed, Map<Class<?>, Set<String>> handles, List<Class<?>> codecs,
        Set<String> copiedBack) {
    public static final TypeOptions NONE = new TypeOptions(List.of(), Map.of(), List.of(), Set.of());

    public static String parameter(Method method, int index) {
        return method.getDeclaringClass().getName() + "." + method.getName() + "#" + index;
    }
}
