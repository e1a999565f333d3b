package skep.wire;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Writes small class files (JVMS 4). The host API has no dependencies, and JDK 17 has no public writer. */
public final class ClassWriter {
    private static final int JAVA_17 = 61;
    private static final int UTF8 = 1;
    private static final int CLASS = 7;
    private static final int NAME_AND_TYPE = 12;
    static final int FIELD = 9;
    static final int METHOD = 10;
    static final int INTERFACE_METHOD = 11;

    private final Bytes pool = new Bytes();
    private final Map<List<Object>, Integer> constants = new HashMap<>();

    /** Big-endian bytes. */
    public static final class Bytes extends ByteArrayOutputStream {
        public Bytes u1(int... values) {
            for (int value : values) write(value);
            return this;
        }

        public Bytes u2(int... values) {
            for (int value : values) u1(value >> 8, value);
            return this;
        }

        public Bytes add(Bytes other) {
            writeBytes(other.toByteArray());
            return this;
        }

        /** A count, and then the items. */
        public Bytes table(List<Bytes> items) {
            u2(items.size());
            for (Bytes item : items) add(item);
            return this;
        }
    }

    public static String internalName(Class<?> type) {
        return type.getName().replace('.', '/');
    }

    public int text(String text) {
        Bytes entry = new Bytes().u1(UTF8);
        try {
            new DataOutputStream(entry).writeUTF(text);
        } catch (IOException tooLong) {
            throw new UncheckedIOException(tooLong);
        }
        return constant(List.of(text), entry);
    }

    public int type(Class<?> type) {
        return type(internalName(type));
    }

    int type(String internalName) {
        return constant(List.of(CLASS, internalName), new Bytes().u1(CLASS).u2(text(internalName)));
    }

    int reference(int kind, int owner, String name, String descriptor) {
        int member = constant(List.of(NAME_AND_TYPE, name, descriptor),
                new Bytes().u1(NAME_AND_TYPE).u2(text(name), text(descriptor)));
        return constant(List.of(kind, owner, member), new Bytes().u1(kind).u2(owner, member));
    }

    public Bytes attribute(String name, Bytes content) {
        return new Bytes().u2(text(name), content.size() >> 16, content.size()).add(content);
    }

    /** The attribute for code that has no branch and no handler. */
    public Bytes code(int stack, int locals, Bytes code) {
        return attribute("Code", new Bytes().u2(stack, locals, code.size() >> 16, code.size()).add(code).u2(0, 0));
    }

    /** A field or a method. */
    public Bytes member(int flags, String name, String descriptor, List<Bytes> attributes) {
        return new Bytes().u2(flags, text(name), text(descriptor)).table(attributes);
    }

    /** {@code body} is all that follows the constant pool. */
    public byte[] finish(Bytes body) {
        return new Bytes().u2(0xCAFE, 0xBABE, 0, JAVA_17, constants.size() + 1).add(pool).add(body).toByteArray();
    }

    private int constant(List<Object> key, Bytes entry) {
        if (constants.putIfAbsent(key, constants.size() + 1) == null) pool.add(entry);
        return constants.get(key);
    }
}
