package skep.protocol;

/** An application on this node. */
public final class Session {
    private final Wire wire;
    private final int id;
    private final byte[] greeting;

    Session(Wire wire, int id, byte[] greeting) {
        this.wire = wire;
        this.id = id;
        this.greeting = greeting;
    }

    /** What the application said on opening the session, which may have been before this version. */
    public byte[] greeting() {
        return greeting.clone();
    }

    /**
     * Sends up to 64 KiB. An application that is behind holds the protocol back for up to a second.
     * After that it loses messages, and is told how many.
     */
    public void send(byte[] message) {
        wire.order(Wire.TELL, 0, id, 0, message);
    }
}
