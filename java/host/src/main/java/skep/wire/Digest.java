package skep.wire;

import java.nio.ByteBuffer;

/** Hashes a value as it would cross, to tell whether it has changed. It is no defence against a forger. */
final class Digest implements Transport {
    private static final int FRAME = 2048;
    private static final long MULTIPLIER = 0x9e3779b97f4a7c15L;
    private static final ThreadLocal<Digest> OF_THREAD = new ThreadLocal<>();

    private final Out out = new Out(this, FRAME, null);
    private long hash;

    private Digest() {}

    /** Returns 0 if the value cannot cross. */
    static long of(Codec codec, Object value) {
        Digest digest = OF_THREAD.get();
        if (digest == null) OF_THREAD.set(digest = new Digest());
        digest.hash = 1;
        try {
            digest.out.begin(Format.RETURN, 0, Long.MAX_VALUE);
            codec.write(digest.out, value);
            digest.out.end();
            return digest.hash;
        } catch (RuntimeException cannotCross) {
            return 0;
        }
    }

    static boolean areSame(Codec codec, Object one, Object other) {
        return one == other || of(codec, one) == of(codec, other);
    }

    @Override
    public void send(byte[] frame, int length) {
        ByteBuffer bytes = ByteBuffer.wrap(frame);
        long mixed = hash;
        int at = 0;
        for (; at + Long.BYTES <= length; at += Long.BYTES) mixed = mix(mixed, bytes.getLong(at));
        for (; at < length; at++) mixed = mix(mixed, frame[at]);
        hash = mixed;
    }

    @Override
    public int receive(byte[] frame) {
        throw new Lost(Lost.Cause.CLOSED);
    }

    private static long mix(long hash, long word) {
        long product = (hash ^ word) * MULTIPLIER;
        return product ^ product >>> 29;
    }
}
