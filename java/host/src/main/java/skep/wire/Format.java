package skep.wire;

/**
 * The numbers of the format, and its limits.
 *
 * <p>A message is a kind, a 64-bit id and some values, cut into frames. A frame's first byte says
 * whether more follow. Numbers are little-endian, and none is cut in two. A value is a tag and its
 * content. Each side numbers its own calls, from 1.
 */
public final class Format {
    static final byte MORE = 0;
    static final byte LAST = 1;
    /** The sender could not finish the message, and the receiver is to forget it. */
    static final byte ABANDONED = 2;

    /**
     * The id of the receiver's call within which this one is made, or 0; a handle's number; the
     * method's selector; and a list of arguments.
     */
    public static final byte CALL = 0;
    /** The result, and then the arguments that are copied back. The id is the call's. */
    public static final byte RETURN = 1;
    /**
     * The three texts of a {@link Thrown}; the exception as a value, if the method declares it; the
     * id of the sender's call that threw this very exception, or 0; and the arguments copied back. If
     * the method did not run, that id is null, and is the last value.
     */
    static final byte THROW = 2;
    /** The sender has dropped the handle whose number is the id. Then how often it had received it. */
    static final byte RELEASE = 3;
    /** The host no longer waits for this call. The call is still answered. */
    static final byte CANCEL = 4;
    /** Answers a call to a default method of the JDK's that the object does not override. */
    static final byte INHERITED = 5;
    /** The outcome of the future whose number is the id. */
    static final byte COMPLETE = 6;

    static final byte NULL = 0;
    static final byte FALSE = 1;
    static final byte TRUE = 2;
    /** 64 bits, as are FLOAT and both kinds of handle. */
    static final byte INT = 3;
    static final byte FLOAT = 4;
    /** A 32-bit count of UTF-16 units, and those. */
    static final byte TEXT = 5;
    /** A count of values, and those. */
    static final byte LIST = 6;
    /** A count of entries, and a key and a value for each. */
    static final byte MAP = 7;
    static final byte SENDERS_HANDLE = 8;
    static final byte RECEIVERS_HANDLE = 9;
    /** Plus the ordinal of a {@link Primitive}: a count of elements, and those. */
    static final byte ARRAY = 10;
    /** An 8-bit count of ISO 8859-1 characters, and those, all in one frame. */
    static final byte SHORT_TEXT = 17;
    /** A 32-bit number that picks a class from {@link Choices}, and a value of that class. */
    static final byte TYPED = 18;
    /** An {@link Order}, and then a list or a map. */
    static final byte SORTED = 19;
    /** The same, for a priority queue. */
    static final byte PRIORITIZED = 20;
    /** The 32-bit number of an object among a call's arguments, and its new value. */
    static final byte ORIGINAL = 21;

    /** What each value adds to the size of a message besides its elements, as in a heap. */
    static final int VALUE_BYTES = 32;
    /** What an exception adds, for its stack trace and the constructors that are tried. */
    static final int EXCEPTION_BYTES = 4 << 10;
    /** An exception may be this large, however low the size limit is. */
    static final int LEAST_THROW_BYTES = 1 << 20;
    static final int MAX_DEPTH = 100;
    /** Of maps that are each within a key of the one before. */
    static final int MAX_KEY_DEPTH = 4;
    /** Calls back and forth that are all under way on one thread. */
    static final int MAX_CALL_DEPTH = 32;
    /** Also of futures that are not yet complete. */
    static final int MAX_HANDLES = 100_000;
    /** Of a date or a big number, whose parsing takes more than linear time. */
    static final int MAX_SHORT_FORM = 10_000;
    /** Of an exception's message, and of its stack trace. */
    static final int MAX_EXPLANATION = 8 << 10;
    /** Calls under way at once, each way, if the host lets calls overlap. */
    public static final int MAX_CONCURRENT_CALLS = 256;
    /** Calls under way at once from the plugin's own threads, if the host's calls take turns. */
    static final int MAX_CALLBACKS = 16;
    /** The arguments of all such calls together may be this many times the size limit. */
    static final int HELD_SIZE_LIMITS = 4;
    /** A generic type can name ever larger ones, as {@code A<T>} does with {@code A<List<T>>}. */
    static final int MAX_TYPE_NESTING = 16;
    static final int MAX_TYPES = 20_000;

    private Format() {}
}
