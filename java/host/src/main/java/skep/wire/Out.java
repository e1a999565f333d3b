package skep.wire;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Writes messages. Each frame leaves as soon as it is full, so both sides work at once. */
public final class Out {
    private static final int LONGEST_SHORT_TEXT = 255;

    /** Null when the values are only hashed, or are known to hold no handle. */
    final Peer peer;
    /** Set while arguments whose changes come back are written. */
    CopyBack copyBack;
    final Budget budget = new Budget();
    private final Transport transport;
    private final ByteBuffer frame;
    private boolean isPartlySent;

    public Out(Transport transport, int frameBytes, Peer peer) {
        this.transport = transport;
        this.peer = peer;
        frame = ByteBuffer.allocate(frameBytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    public void begin(byte kind, long id, long sizeLimit) {
        budget.reset(sizeLimit);
        copyBack = null;
        frame.position(1).put(kind).putLong(id);
    }

    public void end() {
        flush(Format.LAST);
    }

    void abandon() {
        frame.position(1);
        if (isPartlySent) flush(Format.ABANDONED);
    }

    void tag(byte tag) {
        budget.spend(Format.VALUE_BYTES);
        room(1 + Long.BYTES).put(tag);
    }

    /** A tag that says something of the next value, and so adds nothing to the size. */
    void prefix(byte tag, int number) {
        room(1 + Integer.BYTES).put(tag).putInt(number);
    }

    public void integer(long value) {
        number(Format.INT, value);
    }

    void number(byte tag, long bits) {
        tag(tag);
        frame.putLong(bits);
    }

    public void text(String text) {
        if (text == null) {
            tag(Format.NULL);
        } else if (text.length() > LONGEST_SHORT_TEXT || !shortText(text)) {
            array(Format.TEXT, Primitive.CHAR, text.toCharArray(), text.length());
        }
    }

    void array(byte tag, Primitive element, Object array, int length) {
        tag(tag);
        budget.spend((long) length * element.bytes);
        frame.putInt(length);
        for (int done = 0; done < length; ) {
            int count = Math.min(length - done, room(element.bytes).remaining() / element.bytes);
            element.put(frame, array, done, count);
            frame.position(frame.position() + count * element.bytes);
            done += count;
        }
    }

    /** Starts a list or a map, which {@link #leave} ends. */
    void enter(byte tag, int count) {
        budget.enter();
        tag(tag);
        frame.putInt(count);
    }

    void leave() {
        budget.leave();
    }

    /** Writes arguments, or the parts of a record or an exception. */
    public void fields(Codec[] codecs, Object[] values) {
        enter(Format.LIST, codecs.length);
        for (int i = 0; i < codecs.length; i++) codecs[i].write(this, values[i]);
        leave();
    }

    /** If the values are only hashed, writes which object this is, and returns true. */
    boolean hashesIdentity(Object object) {
        if (peer == null) integer(System.identityHashCode(object));
        return peer == null;
    }

    /** Returns false, with nothing written, unless each character fits a byte. */
    private boolean shortText(String text) {
        int length = text.length();
        int at = room(2 + length).position();
        byte[] bytes = frame.array();
        int seen = 0;
        for (int i = 0; i < length; i++) {
            char unit = text.charAt(i);
            seen |= unit;
            bytes[at + 2 + i] = (byte) unit;
        }
        if (seen > 0xff) return false;
        budget.spend(Format.VALUE_BYTES + 2 * length);
        bytes[at] = Format.SHORT_TEXT;
        bytes[at + 1] = (byte) length;
        frame.position(at + 2 + length);
        return true;
    }

    private ByteBuffer room(int bytes) {
        if (frame.remaining() < bytes) flush(Format.MORE);
        return frame;
    }

    private void flush(byte sequel) {
        isPartlySent = sequel == Format.MORE;
        transport.send(frame.put(0, sequel).array(), frame.position());
        frame.position(1);
    }
}
