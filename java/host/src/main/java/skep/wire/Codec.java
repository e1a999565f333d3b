package skep.wire;

/** How the values of one declared type cross. What arrives can only pick among the host's classes. */
public abstract class Codec {
    /** Writes a value that is not null. */
    abstract void put(Out out, Object value);

    /** Reads the content of a value with this tag, which is not that of null. */
    abstract Object get(In in, byte tag);

    /** What null arrives as. */
    Object absent() {
        return null;
    }

    /** Why no value of this type can cross, or null. */
    String obstacle() {
        return null;
    }

    /** Whether the receiver could change a copy, or a part of one. */
    boolean canChange() {
        return true;
    }

    /** Whether a value has state of its own, and not just parts that do. */
    boolean isAssignable() {
        return false;
    }

    /** What makes {@code original} the same as {@code changed}, or null if it is so already. */
    Runnable assignment(Object original, Object changed) {
        throw new IllegalStateException("the type is not assignable");
    }

    public final void write(Out out, Object value) {
        if (value == null) {
            out.tag(Format.NULL);
        } else if (out.copyBack != null && isAssignable()) {
            out.copyBack.write(out, this, value);
        } else {
            put(out, value);
        }
    }

    final Object read(In in) {
        return read(in, in.tag());
    }

    final Object read(In in, byte tag) {
        if (tag == Format.NULL) return absent();
        return in.copyBack != null && isAssignable() ? in.copyBack.read(in, this, tag) : get(in, tag);
    }

    /** The first obstacle among the parts of a type, or null. */
    static String obstacle(Codec... parts) {
        for (Codec part : parts) {
            if (part.obstacle() != null) return part.obstacle();
        }
        return null;
    }

    /** A value that never changes, or a handle. */
    abstract static class Fixed extends Codec {
        @Override
        final boolean canChange() {
            return false;
        }
    }

    /** A type that cannot cross. */
    static final class Refusing extends Fixed {
        private final String reason;

        Refusing(String reason) {
            this.reason = reason;
        }

        @Override
        String obstacle() {
            return reason;
        }

        @Override
        void put(Out out, Object value) {
            throw new BadValue(reason);
        }

        @Override
        Object get(In in, byte tag) {
            throw new BadValue(reason);
        }
    }
}
