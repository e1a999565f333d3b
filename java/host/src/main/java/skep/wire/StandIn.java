package skep.wire;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import skep.wire.ClassWriter.Bytes;

/**
 * A generated subclass that passes each method to a handler, as {@link java.lang.reflect.Proxy}
 * does for an interface. Its objects are made without running a constructor of the class.
 */
final class StandIn {
    static final String SUFFIX = "$$SkepStandIn";

    private static final AtomicInteger COUNT = new AtomicInteger();
    private static final int ACC_SYNTHETIC = 0x1000;
    private static final int SIPUSH = 0x11;
    private static final int ILOAD = 0x15;
    private static final int ALOAD_0 = 0x2a;
    private static final int AALOAD = 0x32;
    private static final int AASTORE = 0x53;
    private static final int DUP = 0x59;
    private static final int IRETURN = 0xac;
    private static final int RETURN = 0xb1;
    private static final int GETSTATIC = 0xb2;
    private static final int GETFIELD = 0xb4;
    private static final int INVOKEVIRTUAL = 0xb6;
    private static final int INVOKESTATIC = 0xb8;
    private static final int INVOKEINTERFACE = 0xb9;
    private static final int ANEWARRAY = 0xbd;
    private static final int CHECKCAST = 0xc0;
    private static final String HANDLER = InvocationHandler.class.descriptorString();
    private static final String METHODS = Method[].class.descriptorString();

    private final ClassWriter writer = new ClassWriter();
    private final Class<?> subclass;
    private final Field handler;
    private final Constructor<?> allocator;

    StandIn(Class<?> type) {
        List<Method> methods = new ArrayList<>();
        for (Method method : Members.methods(type)) {
            if (!Modifier.isFinal(method.getModifiers())) methods.add(method);
        }
        try {
            subclass = define(type, methods);
            handler = Members.opened(subclass.getField("handler"));
            Members.opened(subclass.getField("methods")).set(null, methods.toArray(new Method[0]));
            // By reflection, since javac warns of this class, which the JDK keeps for libraries such as this.
            Class<?> factory = Class.forName("sun.reflect.ReflectionFactory");
            allocator = (Constructor<?>) factory.getMethod("newConstructorForSerialization", Class.class,
                    Constructor.class).invoke(factory.getMethod("getReflectionFactory").invoke(null), subclass,
                    Object.class.getConstructor());
        } catch (ReflectiveOperationException | LinkageError failure) {
            throw new BadValue("no subclass of " + type.getName() + " can be made: " + failure, failure);
        }
    }

    Object make(InvocationHandler target) {
        try {
            Object object = allocator.newInstance();
            handler.set(object, target);
            return object;
        } catch (ReflectiveOperationException failure) {
            throw new BadValue("no " + subclass.getSuperclass().getName() + " can be made", failure);
        }
    }

    InvocationHandler handlerOf(Object object) {
        try {
            return object.getClass() == subclass ? (InvocationHandler) handler.get(object) : null;
        } catch (IllegalAccessException closed) {
            throw new IllegalStateException(closed);
        }
    }

    /** In the class's own package if that is open, so that package-private methods are passed on too. */
    private Class<?> define(Class<?> type, List<Method> methods) throws IllegalAccessException {
        String name = ClassWriter.internalName(type) + SUFFIX + COUNT.incrementAndGet();
        if (type.getModule().isOpen(type.getPackageName(), StandIn.class.getModule())) {
            StandIn.class.getModule().addReads(type.getModule());
            return MethodHandles.privateLookupIn(type, MethodHandles.lookup()).defineClass(write(name, type, methods));
        }
        byte[] bytes = write("skep/standin/" + name, type, methods);
        return new ClassLoader(Types.isPlatforms(type) ? ClassLoader.getPlatformClassLoader() : type.getClassLoader()) {
            final Class<?> defined = defineClass(null, bytes, 0, bytes.length);
        }.defined;
    }

    private byte[] write(String name, Class<?> type, List<Method> methods) {
        int self = writer.type(name);
        List<Bytes> fields = List.of(writer.member(Modifier.PUBLIC, "handler", HANDLER, List.of()),
                writer.member(Modifier.PUBLIC | Modifier.STATIC, "methods", METHODS, List.of()));
        List<Bytes> overrides = new ArrayList<>();
        for (Method method : methods) overrides.add(override(self, method, overrides.size()));
        return writer.finish(new Bytes().u2(Modifier.PUBLIC | ACC_SYNTHETIC, self, writer.type(type), 0).table(fields)
                .table(overrides).u2(0));
    }

    /** {@code return (R) handler.invoke(this, methods[index], new Object[] {parameters});} */
    private Bytes override(int self, Method method, int index) {
        Class<?>[] parameters = method.getParameterTypes();
        Bytes code = new Bytes().u1(ALOAD_0,
                GETFIELD).u2(writer.reference(ClassWriter.FIELD, self, "handler", HANDLER));
        code.u1(ALOAD_0, GETSTATIC).u2(writer.reference(ClassWriter.FIELD, self, "methods", METHODS));
        code.u1(SIPUSH).u2(index).u1(AALOAD, SIPUSH).u2(parameters.length).u1(ANEWARRAY).u2(writer.type(Object.class));
        int slot = 1;
        for (int i = 0; i < parameters.length; i++) {
            Class<?> parameter = parameters[i];
            code.u1(DUP, SIPUSH).u2(i).u1(ILOAD + opcodeOffset(parameter), slot);
            if (parameter.isPrimitive()) call(code, INVOKESTATIC, box(parameter), "valueOf", box(parameter), parameter);
            code.u1(AASTORE);
            slot += parameter == long.class || parameter == double.class ? 2 : 1;
        }
        call(code, INVOKEINTERFACE, InvocationHandler.class, "invoke", Object.class, Object.class, Method.class,
                Object[].class);
        // The number of arguments with the receiver, and a zero.
        code.u1(4, 0);
        Class<?> result = method.getReturnType();
        if (result != void.class) code.u1(CHECKCAST).u2(writer.type(box(result)));
        if (result != void.class && result.isPrimitive()) {
            call(code, INVOKEVIRTUAL, box(result), result + "Value", result);
        }
        code.u1(result == void.class ? RETURN : IRETURN + opcodeOffset(result));
        return writer.member(Modifier.PUBLIC, method.getName(), Members.descriptor(method),
                List.of(writer.code(8, slot, code)));
    }

    private void call(Bytes code, int opcode, Class<?> owner, String name, Class<?> result, Class<?>... parameters) {
        int kind = owner.isInterface() ? ClassWriter.INTERFACE_METHOD : ClassWriter.METHOD;
        String descriptor = MethodType.methodType(result, parameters).toMethodDescriptorString();
        code.u1(opcode).u2(writer.reference(kind, writer.type(owner), name, descriptor));
    }

    /** Loads and returns have one opcode each for int, long, float, double and reference, in this order. */
    private static int opcodeOffset(Class<?> type) {
        return type == long.class ? 1 : type == float.class ? 2 : type == double.class ? 3 : type.isPrimitive() ? 0 : 4;
    }

    private static Class<?> box(Class<?> type) {
        return MethodType.methodType(type).wrap().returnType();
    }
}
