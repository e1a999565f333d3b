package skep.host;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.CancelledKeyException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/** One end of a socket whose bytes mean "look at the ring again". One thread uses it at a time. */
final class Doorbell {
    private final SocketChannel socket;
    private final ByteBuffer bytes = ByteBuffer.allocateDirect(256);
    /** Opened on the first wait, since most plugins never fill the ring that leads to them. */
    private Selector selector;

    Doorbell(SocketChannel socket) throws IOException {
        this.socket = socket;
        socket.configureBlocking(false);
    }

    void ring() {
        try {
            socket.write(bytes.clear().limit(1));
        } catch (IOException closed) {
            // The next wait finds that out, after any frames that came before.
        }
    }

    /** Waits for a ring or an interrupt. Returns whether the other end is still there. */
    boolean sleep() {
        try {
            Selector opened = selector();
            opened.select();
            opened.selectedKeys().clear();
            return socket.read(bytes.clear()) >= 0;
        } catch (IOException | ClosedSelectorException | CancelledKeyException closed) {
            return false;
        }
    }

    /** May be called from any thread. */
    synchronized void close() {
        SocketTransport.release(selector);
        SocketTransport.release(socket);
    }

    private synchronized Selector selector() throws IOException {
        if (selector == null && socket.isOpen()) {
            selector = Selector.open();
            socket.register(selector, SelectionKey.OP_READ);
        }
        if (selector == null) throw new ClosedSelectorException();
        return selector;
    }
}
