package skep.wire;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import skep.wire.Transport.Lost;

/** Reads messages, a frame at a time. It allocates nothing that it has not counted first. */
final class In {
    final Peer peer;
    final Budget budget = new Budget();
    /** Set while arguments whose changes come back are read. */
    CopyBack copyBack;
    /** Of the current message. */
    long id;
    private final Transport transport;
    private final ByteBuffer frame = ByteBuffer.allocate(Transport.FRAME_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    private byte sequel;
    private long began;

    In(Transport transport, Peer peer) {
        this.transport = transport;
        this.peer = peer;
    }

    /** Waits for a message, and returns its kind. */
    byte begin(long sizeLimit) {
        budget.reset(sizeLimit);
        copyBack = null;
        readFrame();
        if (frame.remaining() < 1 + Long.BYTES) throw new Lost(Lost.Cause.BROKEN);
        if (sequel == Format.MORE) began = System.nanoTime();
        byte kind = frame.get();
        id = frame.getLong();
        return kind;
    }

    /** Skips the rest of the message. Returns false if its sender abandoned it. */
    boolean end() {
        while (sequel == Format.MORE) readNextFrame();
        return sequel == Format.LAST;
    }

    byte tag() {
        budget.spend(Format.VALUE_BYTES);
        return need(1).get();
    }

    /** The tag that follows a prefix, which has paid for it. */
    byte prefixedTag() {
        return need(1).get();
    }

    long bits() {
        return need(Long.BYTES).getLong();
    }

    long integer() {
        expect(tag(), Format.INT, "an integer");
        return bits();
    }

    String text() {
        return text(tag());
    }

    String text(byte tag) {
        if (tag == Format.SHORT_TEXT) {
            int length = need(1).get() & 0xff;
            int at = frame.position();
            if (frame.remaining() < length) throw new BadValue("the message is cut short");
            budget.spend(2 * length);
            frame.position(at + length);
            return new String(frame.array(), at, length, StandardCharsets.ISO_8859_1);
        }
        if (tag == Format.NULL) return null;
        expect(tag, Format.TEXT, "text");
        return new String((char[]) array(Primitive.CHAR));
    }

    Object array(Primitive element) {
        int length = count();
        budget.spend((long) length * element.bytes);
        Object array = Array.newInstance(element.type, length);
        for (int done = 0; done < length; ) {
            int count = Math.min(length - done, need(element.bytes).remaining() / element.bytes);
            element.get(frame, array, done, count);
            frame.position(frame.position() + count * element.bytes);
            done += count;
        }
        return array;
    }

    /** Starts a list or a map, which {@link #leave} ends. The count is only a claim. */
    int enter(byte tag, byte expected) {
        expect(tag, expected, expected == Format.MAP ? "a map" : "a list");
        budget.enter();
        return count();
    }

    /** Starts a list of exactly so many values. */
    void enterList(byte tag, int length) {
        int count = enter(tag, Format.LIST);
        if (count != length) throw new BadValue("expected " + length + " values, not " + count);
    }

    void leave() {
        budget.leave();
    }

    Object[] fields(byte tag, Codec[] codecs) {
        enterList(tag, codecs.length);
        Object[] values = new Object[codecs.length];
        for (int i = 0; i < values.length; i++) values[i] = codecs[i].read(this);
        leave();
        return values;
    }

    static void expect(byte tag, byte expected, String what) {
        if (tag != expected) throw new BadValue("expected " + what);
    }

    int count() {
        int count = need(Integer.BYTES).getInt();
        if (count < 0) throw new BadValue("a count is negative");
        return count;
    }

    private ByteBuffer need(int bytes) {
        if (!frame.hasRemaining() && sequel == Format.MORE) readNextFrame();
        if (frame.remaining() < bytes) throw new BadValue("the message is cut short");
        return frame;
    }

    /** Between calls no other clock runs, and a message could be endless, or slow to decode. */
    private void readNextFrame() {
        if (System.nanoTime() - began > peer.timeLimit()) throw new Lost(Lost.Cause.TIMED_OUT);
        readFrame();
    }

    private void readFrame() {
        int length = transport.receive(frame.array());
        sequel = frame.array()[0];
        if (length < 1 || sequel < Format.MORE || sequel > Format.ABANDONED) throw new Lost(Lost.Cause.BROKEN);
        frame.limit(length).position(1);
    }
}
