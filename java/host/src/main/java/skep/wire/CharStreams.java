package skep.wire;

import java.io.IOException;
import java.io.Reader;
import java.io.Writer;
import java.util.Arrays;
import java.util.Objects;

/** How a {@code Reader} and a {@code Writer} cross. See {@link Streams}. */
final class CharStreams {
    /** The most that one call reads or writes. A plugin does not know its host's size limit. */
    private static final int PIECE = 16 << 10;

    private CharStreams() {}

    interface CharSource {
        /** Returns null at the end. */
        char[] read(int most) throws IOException;

        void close() throws IOException;
    }

    interface CharSink {
        void write(char[] chars) throws IOException;

        void flush() throws IOException;

        void close() throws IOException;
    }

    record LocalInput(Reader stream) implements Streams.Local, CharSource {
        @Override
        public char[] read(int most) throws IOException {
            char[] chars = new char[Math.min(most, PIECE)];
            int length = stream.read(chars);
            return length < 0 ? null : length == chars.length ? chars : Arrays.copyOf(chars, length);
        }

        @Override
        public void close() throws IOException {
            stream.close();
        }
    }

    record LocalOutput(Writer stream) implements Streams.Local, CharSink {
        @Override
        public void write(char[] chars) throws IOException {
            stream.write(chars);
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

    static final class RemoteInput extends Reader implements Streams.Remote {
        private final CharSource source;

        RemoteInput(CharSource source) {
            this.source = source;
        }

        @Override
        public Object proxy() {
            return source;
        }

        @Override
        public int read() throws IOException {
            char[] one = new char[1];
            return read(one, 0, 1) < 0 ? -1 : one[0];
        }

        @Override
        public int read(char[] into, int offset, int most) throws IOException {
            Objects.checkFromIndexSize(offset, most, into.length);
            if (most == 0) return 0;
            char[] chars = source.read(most);
            if (chars == null) return -1;
            // With nothing, a reader's loop would never end.
            if (chars.length == 0 || chars.length > most) {
                throw new IOException("a read of " + most + " characters gave " + chars.length);
            }
            System.arraycopy(chars, 0, into, offset, chars.length);
            return chars.length;
        }

        @Override
        public void close() throws IOException {
            source.close();
        }
    }

    static final class RemoteOutput extends Writer implements Streams.Remote {
        private final CharSink sink;

        RemoteOutput(CharSink sink) {
            this.sink = sink;
        }

        @Override
        public Object proxy() {
            return sink;
        }

        @Override
        public void write(int one) throws IOException {
            sink.write(new char[] {(char) one});
        }

        @Override
        public void write(char[] chars, int offset, int length) throws IOException {
            Objects.checkFromIndexSize(offset, length, chars.length);
            for (int end = offset + length, next; offset < end; offset = next) {
                next = offset + Math.min(PIECE, end - offset);
                sink.write(Arrays.copyOfRange(chars, offset, next));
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
