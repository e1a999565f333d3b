package skep.wire;

/** Carries frames of at most {@link #FRAME_BYTES}. One thread may send while another receives. */
public interface Transport {
    /** Small enough that every copy of a frame stays in the processor's cache. */
    int FRAME_BYTES = 32 << 10;

    void send(byte[] frame, int length) throws Lost;

    /** Waits for a frame, even if the thread is interrupted, and returns its length. */
    int receive(byte[] frame) throws Lost;

    /** May wait for a frame. Returns false if an interrupt ended the wait. */
    default boolean awaitFrame() throws Lost {
        return true;
    }

    /** The connection is over. */
    final class Lost extends RuntimeException {
        private static final long serialVersionUID = 1;

        public enum Cause { CLOSED, TIMED_OUT, BROKEN }

        public final Cause why;

        public Lost(Cause why) {
            super(why.name(), null, false, false);
            this.why = why;
        }
    }
}
