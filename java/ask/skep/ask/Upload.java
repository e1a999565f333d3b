package skep.ask;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import skep.pathfinder.Pathfinder;
import skep.protocol.Node;

/**
 * A stream of records that reaches the server whole and in order, although capsules can be lost.
 *
 * <p>A record is a letter, a length in 32 bits, and bytes. The stream goes in pieces, one at a time:
 * this node's id, the piece's offset and the stream's length so far in 32 bits each, and bytes. The
 * response is the offset that the server wants next. A piece that gets none is sent again.
 *
 * <p>Pieces grow while responses are prompt, and shrink when they are not. So the stream keeps to the
 * least bandwidth on its way, and leaves room for Pathfinder's own capsules.
 */
final class Upload implements Consumer<byte[]>, Node.Task {
    static final int ID_BYTES = 64;
    private static final int SMALLEST_PIECE = 512;
    private static final int LARGEST_PIECE = 48 << 10;
    /** A response is prompt if it takes at most so much longer than the quickest so far. */
    private static final long PROMPT_MS = 250;
    private static final long LEAST_PATIENCE_MS = 500;
    private static final long MOST_PATIENCE_MS = 4000;
    /** A response that is late still counts. */
    private static final Duration REQUEST_TIME = Duration.ofSeconds(30);

    private final Node node;
    private final Pathfinder pathfinder;
    /** What the server does not have yet. */
    private final Deque<ByteBuffer> backlog = new ArrayDeque<>();
    private int offset;
    private int length;
    private boolean isOpen;
    private int pieceBytes = 4 << 10;
    private long patienceMs = LEAST_PATIENCE_MS;
    private long quickestMs = MOST_PATIENCE_MS;
    private long sentAt;
    private boolean isRepeated;
    /** There while a piece is under way. */
    private Future<?> retry;

    Upload(Node node, Pathfinder pathfinder) {
        this.node = node;
        this.pathfinder = pathfinder;
    }

    void add(char letter, byte[] bytes) {
        ByteBuffer head = ByteBuffer.allocate(1 + Integer.BYTES).put((byte) letter).putInt(bytes.length).flip();
        length += head.remaining() + bytes.length;
        backlog.add(head);
        backlog.add(ByteBuffer.wrap(bytes));
        sendNext();
    }

    /** Nothing is sent before this, so that a short answer is one piece. */
    void open() {
        isOpen = true;
        sendNext();
    }

    void sendNext() {
        if (!isOpen || retry != null || offset == length || !pathfinder.isConnected()) return;
        ByteBuffer piece = ByteBuffer.allocate(ID_BYTES + 2 * Integer.BYTES + Math.min(pieceBytes, length - offset));
        piece.put(node.id().getBytes(StandardCharsets.UTF_8)).putInt(offset).putInt(length);
        for (ByteBuffer part : backlog) {
            piece.put(part.array(), part.position(), Math.min(part.remaining(), piece.remaining()));
        }
        sentAt = System.nanoTime();
        retry = node.after(Duration.ofMillis(patienceMs), this);
        pathfinder.request(piece.array(), REQUEST_TIME).thenAccept(this);
    }

    /** A response has come. */
    @Override
    public void accept(byte[] response) {
        int wanted = ByteBuffer.wrap(response).getInt();
        if (wanted <= offset || wanted > length) return;
        while (offset < wanted) {
            ByteBuffer part = backlog.element();
            int taken = Math.min(part.remaining(), wanted - offset);
            offset += taken;
            if (!part.position(part.position() + taken).hasRemaining()) backlog.remove();
        }
        // The response to a piece that was sent twice says nothing of the time that it took.
        if (!isRepeated) adapt((System.nanoTime() - sentAt) / 1_000_000);
        isRepeated = false;
        if (retry != null) retry.cancel(false);
        retry = null;
        sendNext();
    }

    /** No response has come. */
    @Override
    public void run() {
        pieceBytes = Math.max(pieceBytes / 2, SMALLEST_PIECE);
        patienceMs = Math.min(2 * patienceMs, MOST_PATIENCE_MS);
        isRepeated = true;
        retry = null;
        sendNext();
    }

    private void adapt(long tookMs) {
        quickestMs = Math.min(quickestMs, tookMs);
        if (tookMs <= quickestMs + PROMPT_MS) pieceBytes = Math.min(2 * pieceBytes, LARGEST_PIECE);
        patienceMs = Math.min(Math.max(3 * tookMs, LEAST_PATIENCE_MS), MOST_PATIENCE_MS);
    }
}
