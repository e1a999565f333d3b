package skep.host;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import skep.wire.Transport;

/** Frames on a socket to the child process, each after its length. One thread uses it at a time. */
final class SocketTransport implements Transport {
    private final SocketChannel socket;
    /** Null if the socket blocks. */
    private final Selector selector;
    private final ByteBuffer inbox = buffer().flip();
    private final ByteBuffer outbox = buffer();

    /** An interrupt closes a socket that blocks. So one that the host's own threads use needs a selector. */
    SocketTransport(SocketChannel socket, Selector selector) {
        this.socket = socket;
        this.selector = selector;
    }

    static void release(Closeable resource) {
        try {
            if (resource != null) resource.close();
        } catch (IOException ignored) {
            // Linux frees the descriptor all the same.
        }
    }

    @Override
    public void send(byte[] frame, int length) {
        outbox.clear().putInt(length).put(frame, 0, length).flip();
        while (outbox.hasRemaining()) transfer(outbox);
    }

    @Override
    public int receive(byte[] frame) {
        int length = need(Integer.BYTES).getInt();
        need(length).get(frame, 0, length);
        return length;
    }

    private ByteBuffer need(int bytes) {
        while (inbox.remaining() < bytes) {
            transfer(inbox.compact());
            inbox.flip();
        }
        return inbox;
    }

    private void transfer(ByteBuffer buffer) {
        boolean wasInterrupted = Thread.interrupted();
        try {
            if (buffer == inbox) {
                await(SelectionKey.OP_READ);
                if (socket.read(buffer) < 0) throw new Lost(Lost.Cause.CLOSED);
            } else if (socket.write(buffer) == 0) {
                await(SelectionKey.OP_WRITE);
            }
        } catch (IOException | ClosedSelectorException | CancelledKeyException closed) {
            throw new Lost(Lost.Cause.CLOSED);
        } finally {
            if (wasInterrupted) Thread.currentThread().interrupt();
        }
    }

    private void await(int readiness) throws IOException {
        if (selector == null) return;
        socket.register(selector, readiness);
        selector.select();
        selector.selectedKeys().clear();
    }

    private static ByteBuffer buffer() {
        return ByteBuffer.allocate(Integer.BYTES + FRAME_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    }
}
