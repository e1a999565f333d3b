package skep.wire;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;

/** Objects that pass each call to a handler: the JDK's proxies for interfaces, and stand-ins for classes. */
public final class Proxies {
    private static final ClassValue<StandIn> STAND_INS = new ClassValue<>() {
        @Override
        protected StandIn computeValue(Class<?> type) {
            return new StandIn(type);
        }
    };

    private Proxies() {}

    /** Returns null if the object is no proxy. */
    public static InvocationHandler handlerOf(Object object) {
        Class<?> type = object.getClass();
        if (object instanceof Proxy) return Proxy.isProxyClass(type) ? Proxy.getInvocationHandler(object) : null;
        boolean isStandIn = type.isSynthetic() && type.getName().contains(StandIn.SUFFIX);
        return isStandIn ? STAND_INS.get(type.getSuperclass()).handlerOf(object) : null;
    }

    static Object make(Class<?> type, InvocationHandler handler) {
        if (!type.isInterface()) return STAND_INS.get(type).make(handler);
        ClassLoader loader = Types.isPlatforms(type) ? Proxies.class.getClassLoader() : type.getClassLoader();
        return Proxy.newProxyInstance(loader, new Class<?>[] {type}, handler);
    }

    /** Describes a member that a stand-in cannot pass on, or returns null if there is none. */
    static String localMember(Class<?> type) {
        for (Method method : Members.methods(type)) {
            boolean isCallable = !Modifier.isProtected(method.getModifiers());
            if (isCallable && Modifier.isFinal(method.getModifiers())) return "its final method " + method.getName();
        }
        for (Field field : type.getFields()) {
            if (!Modifier.isStatic(field.getModifiers())) return "code that reads its public fields";
        }
        return null;
    }
}
