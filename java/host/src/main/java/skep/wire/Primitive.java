package skep.wire;

import java.nio.ByteBuffer;

/** The arrays that are copied in bulk. Neither method moves the buffer's position. */
enum Primitive {
    BYTE(byte.class, 1),
    SHORT(short.class, 2),
    CHAR(char.class, 2),
    INT(int.class, 4),
    LONG(long.class, 8),
    FLOAT(float.class, 4),
    DOUBLE(double.class, 8);

    final Class<?> type;
    final int bytes;

    Primitive(Class<?> type, int bytes) {
        this.type = type;
        this.bytes = bytes;
    }

    static Primitive tagged(byte tag) {
        if (tag < Format.ARRAY || tag > DOUBLE.tag()) throw new BadValue("expected a plain value");
        return values()[tag - Format.ARRAY];
    }

    byte tag() {
        return (byte) (Format.ARRAY + ordinal());
    }

    void put(ByteBuffer frame, Object array, int from, int count) {
        switch (this) {
            case BYTE -> frame.put(frame.position(), (byte[]) array, from, count);
            case SHORT -> frame.asShortBuffer().put((short[]) array, from, count);
            case CHAR -> frame.asCharBuffer().put((char[]) array, from, count);
            case INT -> frame.asIntBuffer().put((int[]) array, from, count);
            case LONG -> frame.asLongBuffer().put((long[]) array, from, count);
            case FLOAT -> frame.asFloatBuffer().put((float[]) array, from, count);
            case DOUBLE -> frame.asDoubleBuffer().put((double[]) array, from, count);
        }
    }

    void get(ByteBuffer frame, Object array, int from, int count) {
        switch (this) {
            case BYTE -> frame.get(frame.position(), (byte[]) array, from, count);
            case SHORT -> frame.asShortBuffer().get((short[]) array, from, count);
            case CHAR -> frame.asCharBuffer().get((char[]) array, from, count);
            case INT -> frame.asIntBuffer().get((int[]) array, from, count);
            case LONG -> frame.asLongBuffer().get((long[]) array, from, count);
            case FLOAT -> frame.asFloatBuffer().get((float[]) array, from, count);
            case DOUBLE -> frame.asDoubleBuffer().get((double[]) array, from, count);
        }
    }
}
