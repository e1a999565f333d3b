package skep.tester;

import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import skep.guest.Channel;

/** Stands in for both output streams: passes on the start of what a test prints, and counts all of it. */
final class Capture extends OutputStream {
    private static final int KEPT = 16 << 10;

    private final long limit;
    private long written;

    private Capture(long limit) {
        this.limit = limit;
    }

    static Capture install(long limit) {
        Capture capture = new Capture(limit);
        System.setOut(capture.stream());
        System.setErr(capture.stream());
        return capture;
    }

    /** One test that closes it must not silence the next. */
    private PrintStream stream() {
        return new PrintStream(this, true, StandardCharsets.UTF_8) {
            @Override
            public void close() {
                flush();
            }
        };
    }

    synchronized void restart() {
        written = 0;
    }

    @Override
    public void write(int value) {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public synchronized void write(byte[] bytes, int offset, int length) {
        if (written < KEPT && length > 0) {
            byte[] frame = new byte[1 + (int) Math.min(length, KEPT - written)];
            frame[0] = 'O';
            System.arraycopy(bytes, offset, frame, 1, frame.length - 1);
            Channel.ROLE.send(frame);
        }
        written += Math.max(length, 0);
        if (written > limit) Wire.end(Wire.FLOODED);
    }
}
