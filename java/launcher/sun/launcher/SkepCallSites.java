package sun.launcher;

import java.lang.invoke.CallSite;
import java.lang.invoke.LambdaMetafactory;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.runtime.ObjectMethods;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Does most of the work of linking a guest's lambdas and records, before a cell's snapshot.
 *
 * <p>Only running a call site links it. So the JDK's bootstrap method is called here with the same
 * arguments. That fills the JDK's caches, and makes the lambda's class. When the real site is
 * linked, the JDK asks whether an archive has that class, and gets this one.
 */
final class SkepCallSites {
    private static final String LAMBDA = "java/lang/invoke/LambdaMetafactory.metafactory";
    private static final String RECORD = "java/lang/runtime/ObjectMethods.bootstrap";
    /** The highest kind of method handle that is for a field. */
    private static final int PUT_STATIC = 4;

    /** The class for each lambda, by all that the JDK asks for it with. */
    private static final Map<List<Object>, Class<?>> LAMBDAS = new HashMap<>();
    /** Those that the JDK asked the name of as it linked them. A name tells how many came before. */
    private static final Set<Class<?>> NAMED_WHEN_LINKED = new HashSet<>();

    private final Class<?> caller;
    private final SkepClassFile file;

    SkepCallSites(Class<?> caller, SkepClassFile file) {
        this.caller = caller;
        this.file = file;
    }

    /** Each class is given once, since two call sites never share one. */
    static synchronized Class<?> take(Class<?> caller, String name, MethodType factory, MethodType method, Object body, MethodType dynamic) {
        Class<?> made = LAMBDAS.remove(Arrays.asList(caller, name, factory, method, body, dynamic));
        if (NAMED_WHEN_LINKED.contains(made)) made.getName();
        return made;
    }

    /** Prepares the call site with this constant. If that fails, the guest links it by itself. */
    void prepare(int index) {
        try {
            int[] bootstrap = file.bootstraps.get(file.first[index]);
            int member = file.second[bootstrap[0]];
            String method = file.name(file.first[member]) + "." + file.name(file.second[member]);
            // Any other bootstrap method could be the guest's own code, or call it.
            if (!method.equals(LAMBDA) && !method.equals(RECORD)) return;
            Object[] arguments = new Object[bootstrap.length - 1];
            for (int at = 0; at < arguments.length; at++) arguments[at] = constant(bootstrap[at + 1]);
            String name = file.name(file.second[index]);
            MethodType type = type(file.texts[file.second[file.second[index]]]);
            if (method.equals(LAMBDA)) {
                prepareLambda(name, type, (MethodType) arguments[0], (MethodHandle) arguments[1], (MethodType) arguments[2]);
            } else {
                MethodHandle[] getters = Arrays.copyOfRange(arguments, 2, arguments.length, MethodHandle[].class);
                ObjectMethods.bootstrap(lookup(), name, type, (Class<?>) arguments[0], (String) arguments[1], getters);
            }
        } catch (Throwable broken) {
            // The same error comes when the real site is linked.
        }
        SkepIdentity.forgetNames();
    }

    private void prepareLambda(String name, MethodType factory, MethodType method, MethodHandle body, MethodType dynamic) throws Throwable {
        // Initialising a lambda's class can initialise its interface, which must then be the JDK's.
        if (factory.returnType().getClassLoader() != null) return;
        CallSite site = LambdaMetafactory.metafactory(lookup(), name, factory, method, body, dynamic);
        boolean wasNamed = SkepIdentity.forgetNames();
        Object[] zeros = new Object[factory.parameterCount()];
        for (int at = 0; at < zeros.length; at++) zeros[at] = Array.get(Array.newInstance(factory.parameterType(at), 1), 0);
        // A lambda's constructor only stores what it is given.
        Class<?> made = site.getTarget().invokeWithArguments(zeros).getClass();
        SkepIdentity.forgetName(made);
        if (wasNamed) NAMED_WHEN_LINKED.add(made);
        Method member = MethodHandle.class.getDeclaredMethod("internalMemberName");
        member.setAccessible(true);
        LAMBDAS.put(Arrays.asList(caller, name, factory, method, member.invoke(body), dynamic), made);
    }

    private Object constant(int index) throws ReflectiveOperationException {
        return switch (file.tags[index]) {
            case SkepClassFile.CLASS -> Class.forName(file.name(index).replace('/', '.'), false, caller.getClassLoader());
            case SkepClassFile.STRING -> file.name(index);
            case SkepClassFile.METHOD_TYPE -> type(file.name(index));
            case SkepClassFile.METHOD_HANDLE -> handle(file.first[index], file.second[index]);
            default -> throw new IllegalArgumentException("this constant is not resolved ahead");
        };
    }

    /** Resolves a method handle by the method that the JVM calls for that. */
    private Object handle(int kind, int member) throws ReflectiveOperationException {
        Method link = Class.forName("java.lang.invoke.MethodHandleNatives")
                .getDeclaredMethod("linkMethodHandleConstant", Class.class, int.class, Class.class, String.class, Object.class);
        link.setAccessible(true);
        String descriptor = file.texts[file.second[file.second[member]]];
        Object type = kind <= PUT_STATIC ? type("()" + descriptor).returnType() : type(descriptor);
        return link.invoke(null, caller, kind, constant(file.first[member]), file.name(file.second[member]), type);
    }

    private MethodType type(String descriptor) {
        return MethodType.fromMethodDescriptorString(descriptor, caller.getClassLoader());
    }

    private MethodHandles.Lookup lookup() throws ReflectiveOperationException {
        Constructor<MethodHandles.Lookup> inClass = MethodHandles.Lookup.class.getDeclaredConstructor(Class.class);
        inClass.setAccessible(true);
        return inClass.newInstance(caller);
    }
}
