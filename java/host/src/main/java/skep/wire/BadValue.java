package skep.wire;

/** A value cannot cross, is not of its declared type, or is over a limit. Later calls still work. */
public final class BadValue extends RuntimeException {
    private static final long serialVersionUID = 1;

    BadValue(String message) {
        super(message);
    }

    BadValue(String message, Throwable cause) {
        super(message, cause);
    }

    /** Copying runs initialisers, constructors and iterators, which may throw anything. */
    static BadValue of(Throwable failure) {
        if (failure instanceof Transport.Lost lost) throw lost;
        return failure instanceof BadValue bad
                ? bad : new BadValue("a value cannot be copied: " + failure.getClass().getName(), failure);
    }
}
