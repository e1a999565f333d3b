package skep.wire;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.Objects;

/** How an {@code InputStream} and an {@code OutputStream} cross. See {@link Streams}. */
final class ByteStreams {
    /** The most that one call reads or writes. A plugin does not know its host's size limit. */
    private static final int PIECE = 32 << 10;

    private ByteStreams() {}

    interface ByteSource {
        /** Returns null at the end. */
        byte[] read(int most) throws IOException;

        void close() throws IOException;
    }

    interface ByteSink {
        void write(byte[] bytes) throws IOException;

        void flush() throws IOException;

        void close() throws IOException;
    }

    record LocalInput(InputStream stream) implements Streams.Local, ByteSource {
        @Override
        public byte[] read(int most) throws IOException {
            byte[] bytes = new byte[Math.min(most, PIECE)];
            int length = stream.read(bytes);
            return length < 0 ? null : length == bytes.length ? bytes : Arrays.copyOf(bytes, length);
        }

        @Override
        public void close() throws IOException {
            stream.close();
        }
    }

    record LocalOutput(OutputStream stream) implements Streams.Local, ByteSink {
        @Override
        public void write(byte[] bytes) throws IOException {
            stream.write(bytes);
        }

        @Override
        public void flush() throws IOException {
            stream.flush();
        }

        @Override
        public void close() throws IOException {
            stream.close();
        }
    }

    static final class RemoteInput extends InputStream implements Streams.Remote {
        private final ByteSource source;

        RemoteInput(ByteSource source) {
            this.source = source;
        }

        @Override
        public Object proxy() {
            return source;
        }

        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
        }

        @Override
        public int read(byte[] into, int offset, int most) throws IOException {
            Objects.checkFromIndexSize(offset, most, into.length);
            if (most == 0) return 0;
            byte[] bytes = source.read(most);
            if (bytes == null) return -1;
            // With nothing, a reader's loop would never end.
            if (bytes.length == 0 || bytes.length > most) {
                throw new IOException("a read of " + most + " bytes gave " + bytes.length);
            }
            System.arraycopy(bytes, 0, into, offset, bytes.length);
            return bytes.length;
        }

        @Override
        public void close() throws IOException {
            source.close();
        }
    }

    static final class RemoteOutput extends OutputStream implements Streams.Remote {
        private final ByteSink sink;

        RemoteOutput(ByteSink sink) {
            this.sink = sink;
        }

        @Override
        public Object proxy() {
            return sink;
        }

        @Override
        public void write(int one) throws IOException {
            sink.write(new byte[] {(byte) one});
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            Objects.checkFromIndexSize(offset, length, bytes.length);
            for (int end = offset + length, next; offset < end; offset = next) {
                next = offset + Math.min(PIECE, end - offset);
                sink.write(Arrays.copyOfRange(bytes, offset, next));
            }
        }

        @Override
        public void flush() throws IOException {
            sink.flush();
        }

        @Override
        public void close() throws IOException {
            sink.close();
        }
    }
}
