package skep.protocol;

import java.nio.BufferOverflowException;
import java.nio.ByteBuffer;
import java.util.BitSet;
import skep.guest.Channel;

/** Orders for the supervisor, gathered into frames. {@code mailbox.rs} describes the records. */
final class Wire {
    // Events.
    static final byte START = 0, CAPSULE = 1, LINK_UP = 2, LINK_DOWN = 3, OPENED = 4, CLOSED = 5, MESSAGE = 6,
            REFUSED = 7, SIGNED = 8, SURVEY = 9, NEIGHBOUR = 10, FORGOTTEN = 11, DECLINED = 12, PIECE = 13,
            OUTCOME = 14;
    // Orders.
    static final byte READY = 0, DONE = 1, FORWARD = 2, RETURN = 3, MULTICAST = 4, TELL = 5, SIGN = 6, BRANCH = 7,
            STARTED = 8, FACT = 9, RUN = 10, END = 11, FAILING = 12;

    static final long NO_RECEIPT = 0;
    static final byte[] NOTHING = {};
    static final int FRAME_BYTES = 100 << 10;
    static final int HEADER_BYTES = 19;
    private static final int MESSAGE_BYTES = 64 << 10;
    private static final String TOO_LARGE = "a capsule or message is limited to 64 KiB";
    /** With this much gathered, a frame is sent. The largest order still fits after it. */
    private static final int ENOUGH = 32 << 10;

    private final ByteBuffer frame = ByteBuffer.allocate(FRAME_BYTES);
    /** Whoever holds this lock will flush before letting go of it. */
    private final Object turn;

    Wire(Object turn) {
        this.turn = turn;
    }

    static ByteBuffer header(ByteBuffer out, byte tag, int kind, int peer, long number, int length) {
        return out.put(tag).putShort((short) kind).putInt(peer).putLong(number).putInt(length);
    }

    synchronized void order(byte order, int kind, int peer, long number, byte[] body) {
        if (body.length > MESSAGE_BYTES) throw new IllegalArgumentException(TOO_LARGE);
        header(frame, order, kind, peer, number, body.length).put(body);
        ordered();
    }

    /** {@code links} is there for a multicast. */
    synchronized void capsule(byte order, CapsuleType type, Object capsule, int peer, BitSet links, long receipt) {
        int kept = frame.position();
        try {
            int body = header(frame, order, type.index, peer, receipt, 0).position();
            for (int link = links == null ? -1 : links.nextSetBit(0); link >= 0; link = links.nextSetBit(link + 1)) {
                frame.putShort((short) link);
            }
            type.write(capsule, frame.limit(frame.position() + MESSAGE_BYTES));
            kept = frame.position();
            frame.putInt(body - Integer.BYTES, kept - body);
        } catch (BufferOverflowException tooLarge) {
            throw new IllegalArgumentException(TOO_LARGE);
        } catch (IllegalAccessException madeAccessible) {
            throw new AssertionError(madeAccessible);
        } finally {
            frame.clear().position(kept);
        }
        ordered();
    }

    synchronized void flush() {
        if (frame.position() > 0) Channel.ROLE.send(frame.array(), 0, frame.position());
        frame.clear();
    }

    private void ordered() {
        if (frame.position() >= ENOUGH || !Thread.holdsLock(turn)) flush();
    }
}
