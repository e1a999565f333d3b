package skep.protocol;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** Work that the node does for a protocol. Its output comes back in pieces, and then its outcome. */
final class Requests {
    private final Wire wire;
    private final Map<Long, Awaited> awaited = new ConcurrentHashMap<>();
    private final AtomicLong numbers = new AtomicLong();

    /** The streams are the output and the errors. */
    private record Awaited(Consumer<Outcome> then, ByteBuffer[] streams) {}

    Requests(Wire wire) {
        this.wire = wire;
    }

    void make(byte order, int peer, String body, Consumer<Outcome> then) {
        long number = numbers.incrementAndGet();
        awaited.put(number, new Awaited(then, new ByteBuffer[2]));
        wire.order(order, 0, peer, number, body.getBytes(StandardCharsets.UTF_8));
    }

    void addPiece(long number, int stream, int totalBytes, ByteBuffer piece) {
        ByteBuffer[] streams = awaited.get(number).streams();
        if (streams[stream] == null) streams[stream] = ByteBuffer.allocate(totalBytes);
        streams[stream].put(piece);
    }

    /** The text is the status, a space and the message. */
    void finish(long number, int exitCode, String text) {
        Awaited request = awaited.remove(number);
        int space = text.indexOf(' ');
        byte[] output = bytesOf(request.streams()[0]);
        byte[] errors = bytesOf(request.streams()[1]);
        request.then().accept(new Outcome(text.substring(0, space), exitCode, text.substring(space + 1), output, errors));
    }

    private static byte[] bytesOf(ByteBuffer stream) {
        return stream == null ? Wire.NOTHING : stream.array();
    }
}
