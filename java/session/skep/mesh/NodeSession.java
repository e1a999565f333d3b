package skep.mesh;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;

/**
 * An application's messages to and from whichever version of a protocol runs on a node of this
 * machine. One thread may send while another receives.
 */
public final class NodeSession implements Closeable {
    private static final int MESSAGE_BYTES = 64 << 10;
    private static final String VERSION_AND_VERB = "\1s";
    private static final byte DONE = 0;

    private final SocketChannel socket;
    private final ByteBuffer received = ByteBuffer.allocate(Integer.BYTES + MESSAGE_BYTES).flip();

    /** The application was too far behind, and messages for it were dropped. The session goes on. */
    public static final class LostMessagesException extends IOException {
        private static final long serialVersionUID = 1;
        private final int count;

        private LostMessagesException(int count) {
            super(count + " messages were lost, because this application was too far behind");
            this.count = count;
        }

        public int count() {
            return count;
        }
    }

    private NodeSession(SocketChannel socket) {
        this.socket = socket;
    }

    /**
     * Opens a session, which waits for the protocol if that is not on the node yet. Each version,
     * each time that it starts, is told of the session and its greeting.
     *
     * @throws IOException if the node is not running, or refuses this user
     */
    public static NodeSession open(Path nodeFolder, String protocol, byte[] greeting) throws IOException {
        if (protocol.contains("\n")) throw new IllegalArgumentException("a protocol's name is one word");
        byte[] request = (VERSION_AND_VERB + protocol + "\n").getBytes(StandardCharsets.UTF_8);
        NodeSession session = new NodeSession(SocketChannel.open(UnixDomainSocketAddress.of(nodeFolder.resolve("node.sock"))));
        try {
            try {
                session.send(ByteBuffer.allocate(request.length + greeting.length).put(request).put(greeting).array());
            } catch (IOException hungUp) {
                // A node that refuses this user may have hung up already, and has then said why.
            }
            byte[] answer = session.receive();
            if (answer == null) throw new EOFException("the node hung up");
            if (answer[0] != DONE) throw new IOException(new String(answer, 1, answer.length - 1, StandardCharsets.UTF_8));
            return session;
        } catch (IOException | RuntimeException failure) {
            session.close();
            throw failure;
        }
    }

    /** Sends up to 64 KiB. It blocks while the protocol is absent or behind, once the socket is full. */
    public synchronized void send(byte[] message) throws IOException {
        if (message.length > MESSAGE_BYTES) throw new IllegalArgumentException("a message is limited to 64 KiB");
        ByteBuffer frame = ByteBuffer.allocate(Integer.BYTES + message.length).putInt(message.length).put(message).flip();
        while (frame.hasRemaining()) socket.write(frame);
    }

    /**
     * The next message, or null when the node has stopped.
     *
     * @throws LostMessagesException in the place of messages that were dropped
     */
    public byte[] receive() throws IOException {
        synchronized (received) {
            if (!fill(Integer.BYTES)) return null;
            int length = received.getInt();
            if (length < 0) throw new LostMessagesException(length & Integer.MAX_VALUE);
            if (length > MESSAGE_BYTES || !fill(length)) throw new EOFException("a message is cut short");
            byte[] message = new byte[length];
            received.get(message);
            return message;
        }
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private boolean fill(int wanted) throws IOException {
        while (received.remaining() < wanted) {
            int read = socket.read(received.compact());
            received.flip();
            if (read < 0) return false;
        }
        return true;
    }
}
