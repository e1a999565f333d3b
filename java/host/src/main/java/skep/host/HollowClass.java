package skep.host;

import java.lang.reflect.GenericArrayType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import skep.wire.ClassWriter;
import skep.wire.ClassWriter.Bytes;
import skep.wire.Members;

/** Writes a class file with the name of one of the host's, and none of its code, fields or constants. */
final class HollowClass {
    private static final int ACC_VARARGS = 0x80;
    private static final int ACONST_NULL = 0x01;
    private static final int ATHROW = 0xbf;
    private static final int ACCESS = Modifier.PUBLIC | Modifier.PROTECTED | Modifier.PRIVATE | Modifier.STATIC;
    private static final int KIND = Modifier.INTERFACE | Modifier.ABSTRACT;

    private final ClassWriter writer = new ClassWriter();

    private HollowClass() {}

    /**
     * @param methods the declarations to keep; or null for a class that only encloses others, which
     *     then has no supertypes either
     * @param all the classes that the cell is given, some of which may be nested in this one
     */
    static byte[] of(Class<?> type, List<Method> methods, Set<Class<?>> all) {
        return new HollowClass().write(type, methods, all);
    }

    private byte[] write(Class<?> type, List<Method> methods, Set<Class<?>> all) {
        boolean isNamed = methods != null;
        boolean isPublic = (type.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0;
        Class<?> superclass = isNamed && !type.isInterface() && !type.isRecord() ? type.getSuperclass() : Object.class;
        List<Bytes> interfaces = new ArrayList<>();
        List<Bytes> members = new ArrayList<>();
        List<Bytes> attributes = nesting(type, all);
        if (isNamed) {
            for (Class<?> above : type.getInterfaces()) {
                if (!above.isSealed()) interfaces.add(new Bytes().u2(writer.type(above)));
            }
            for (Method method : methods) members.add(declaration(method));
            if (interfaces.size() == type.getInterfaces().length) attributes.add(signature(type, superclass));
        }
        return writer.finish(new Bytes()
                .u2((isPublic ? Modifier.PUBLIC : 0) | type.getModifiers() & KIND, writer.type(type),
                        writer.type(superclass))
                .table(interfaces).u2(0).table(members).table(attributes));
    }

    private List<Bytes> nesting(Class<?> type, Set<Class<?>> all) {
        Class<?> top = topLevel(type);
        List<Bytes> inner = new ArrayList<>();
        List<Bytes> mates = new ArrayList<>();
        for (Class<?> member : all) {
            if (member == top || topLevel(member) != top) continue;
            if (member.getNestHost() == type) mates.add(new Bytes().u2(writer.type(member)));
            if (!member.isMemberClass()) continue;
            inner.add(new Bytes().u2(writer.type(member), writer.type(member.getDeclaringClass()),
                    writer.text(member.getSimpleName()),
                            member.getModifiers() & (member == type ? ACCESS | KIND : ~0)));
        }
        return new ArrayList<>(List.of(writer.attribute("InnerClasses", new Bytes().table(inner)),
                type == type.getNestHost() ? writer.attribute("NestMembers", new Bytes().table(mates))
                        : writer.attribute("NestHost", new Bytes().u2(writer.type(type.getNestHost())))));
    }

    /** A stand-in overrides it, so its code never runs. */
    private Bytes declaration(Method method) {
        StringBuilder signature = new StringBuilder(variables(method.getTypeParameters())).append('(');
        for (Type parameter : method.getGenericParameterTypes()) signature.append(signature(parameter));
        signature.append(')').append(signature(method.getGenericReturnType()));
        List<Bytes> thrown = new ArrayList<>();
        for (Class<?> exception : method.getExceptionTypes()) thrown.add(new Bytes().u2(writer.type(exception)));
        List<Bytes> attributes = List.of(writer.attribute("Signature",
                new Bytes().u2(writer.text(signature.toString()))),
                writer.attribute("Exceptions", new Bytes().table(thrown)),
                writer.code(1, 1 + 2 * method.getParameterCount(), new Bytes().u1(ACONST_NULL, ATHROW)));
        return writer.member(Modifier.PUBLIC | (method.isVarArgs() ? ACC_VARARGS : 0), method.getName(),
                Members.descriptor(method), attributes);
    }

    private Bytes signature(Class<?> type, Class<?> superclass) {
        StringBuilder signature = new StringBuilder(variables(type.getTypeParameters()));
        signature.append(signature(superclass == Object.class ? superclass : type.getGenericSuperclass()));
        for (Type above : type.getGenericInterfaces()) signature.append(signature(above));
        return writer.attribute("Signature", new Bytes().u2(writer.text(signature.toString())));
    }

    private static String variables(TypeVariable<?>[] variables) {
        StringBuilder text = new StringBuilder();
        for (TypeVariable<?> variable : variables) {
            text.append(variable.getName());
            Type first = variable.getBounds()[0];
            Type raw = first instanceof ParameterizedType generic ? generic.getRawType() : first;
            // The place of a bound that is a class stays empty.
            if (raw instanceof Class<?> bound && bound.isInterface()) text.append(':');
            for (Type bound : variable.getBounds()) text.append(':').append(signature(bound));
        }
        return variables.length == 0 ? "" : "<" + text + ">";
    }

    /** JVMS 4.7.9.1. */
    private static String signature(Type type) {
        if (type instanceof Class<?> raw) return raw.descriptorString();
        if (type instanceof TypeVariable<?> variable) return "T" + variable.getName() + ";";
        if (type instanceof GenericArrayType array) return "[" + signature(array.getGenericComponentType());
        if (type instanceof WildcardType wildcard) {
            Type[] lower = wildcard.getLowerBounds();
            return lower.length > 0 ? "-" + signature(lower[0]) : "+" + signature(wildcard.getUpperBounds()[0]);
        }
        ParameterizedType generic = (ParameterizedType) type;
        StringBuilder arguments = new StringBuilder();
        for (Type argument : generic.getActualTypeArguments()) arguments.append(signature(argument));
        String name = "L" + ClassWriter.internalName((Class<?>) generic.getRawType());
        return arguments.length() == 0 ? name + ";" : name + "<" + arguments + ">;";
    }

    private static Class<?> topLevel(Class<?> type) {
        return type.getEnclosingClass() == null ? type : topLevel(type.getEnclosingClass());
    }
}
