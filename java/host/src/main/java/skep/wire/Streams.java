package skep.wire;

import java.io.BufferedReader;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.io.Reader;
import java.io.Writer;
import java.util.Collections;
import java.util.Iterator;
import java.util.Map;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.WeakHashMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Streams cross as handles of small interfaces, with a wrapper on each side. */
final class Streams {
    private static final int BUFFER_CHARS = 8 << 10;
    /** The handle behind each wrapper that is of the JDK's own class, and so has no room for it. */
    private static final Map<Object, Object> HANDLES = Collections.synchronizedMap(new WeakHashMap<>());

    private Streams() {}

    /** The wrapper on the side that has the stream. */
    interface Local {
        Object stream();
    }

    /** The wrapper on the other side. */
    interface Remote {
        Object proxy();
    }

    interface Cursor<T> extends Iterator<T> {
        void close();
    }

    /** Returns null for any other type. */
    @SuppressWarnings("unchecked")
    static Codec of(GenericType type, Types types) {
        Class<?> raw = type.raw();
        if (raw == InputStream.class) {
            return new Wrapped(raw, types.exact(GenericType.of(ByteStreams.ByteSource.class)),
                    own -> new ByteStreams.LocalInput((InputStream) own),
                    proxy -> new ByteStreams.RemoteInput((ByteStreams.ByteSource) proxy));
        } else if (raw == OutputStream.class) {
            return new Wrapped(raw, types.exact(GenericType.of(ByteStreams.ByteSink.class)),
                    own -> new ByteStreams.LocalOutput((OutputStream) own),
                    proxy -> new ByteStreams.RemoteOutput((ByteStreams.ByteSink) proxy));
        } else if (raw == Reader.class || raw == BufferedReader.class) {
            return new Wrapped(raw, types.exact(GenericType.of(CharStreams.CharSource.class)),
                    own -> new CharStreams.LocalInput((Reader) own), proxy -> {
                        Reader reader = new CharStreams.RemoteInput((CharStreams.CharSource) proxy);
                        return raw == Reader.class ? reader : noted(new BufferedReader(reader, BUFFER_CHARS), proxy);
                    });
        } else if (raw == Writer.class || raw == PrintWriter.class) {
            return new Wrapped(raw, types.exact(GenericType.of(CharStreams.CharSink.class)),
                    own -> new CharStreams.LocalOutput((Writer) own), proxy -> {
                        Writer writer = new CharStreams.RemoteOutput((CharStreams.CharSink) proxy);
                        return raw == Writer.class ? writer : noted(new PrintWriter(writer), proxy);
                    });
        } else if (raw == Stream.class) {
            return new Wrapped(raw, types.exact(GenericType.of(Cursor.class, type.argument(0))),
                    own -> new LocalCursor((Stream<Object>) own), proxy -> noted(streamOf((Cursor<?>) proxy), proxy));
        }
        return null;
    }

    /** The handle behind one of the other side's streams, or else the object itself. */
    static Object unwrap(Object object) {
        if (object instanceof Remote remote) return remote.proxy();
        boolean isNoted = object instanceof Stream || object instanceof BufferedReader || object instanceof PrintWriter;
        return isNoted ? HANDLES.getOrDefault(object, object) : object;
    }

    /** The stream in one of this side's wrappers, or else the object itself. */
    static Object stream(Object object) {
        return object instanceof Local wrapper ? wrapper.stream() : object;
    }

    private static Stream<?> streamOf(Cursor<?> cursor) {
        return StreamSupport.stream(Spliterators.spliteratorUnknownSize(cursor, Spliterator.ORDERED), false)
                .onClose(cursor::close);
    }

    private static Object noted(Object wrapper, Object proxy) {
        HANDLES.put(wrapper, proxy);
        return wrapper;
    }

    private static final class Wrapped extends Codec.Fixed {
        private final Class<?> declared;
        private final Codec handle;
        private final UnaryOperator<Object> local;
        private final UnaryOperator<Object> remote;

        Wrapped(Class<?> declared, Codec handle, UnaryOperator<Object> local, UnaryOperator<Object> remote) {
            this.declared = declared;
            this.handle = handle;
            this.local = local;
            this.remote = remote;
        }

        @Override
        void put(Out out, Object value) {
            if (out.hashesIdentity(value)) return;
            Handles.Import held = value instanceof Remote wrapper ? Handles.importOf(wrapper.proxy()) : null;
            handle.put(out, held != null && held.isOf(out.peer) ? unwrap(value) : local.apply(value));
        }

        @Override
        Object get(In in, byte tag) {
            if (declared == BufferedReader.class) in.budget.spend(2 * BUFFER_CHARS);
            Object object = handle.get(in, tag);
            if (tag != Format.RECEIVERS_HANDLE) return remote.apply(object);
            if (declared.isInstance(stream(object))) return stream(object);
            throw new BadValue("expected a " + declared.getName());
        }
    }

    private static final class LocalCursor implements Local, Cursor<Object> {
        private final Stream<Object> stream;
        private Iterator<Object> items;

        LocalCursor(Stream<Object> stream) {
            this.stream = stream;
        }

        @Override
        public Object stream() {
            return stream;
        }

        @Override
        public boolean hasNext() {
            if (items == null) items = stream.iterator();
            return items.hasNext();
        }

        @Override
        public Object next() {
            hasNext();
            return items.next();
        }

        @Override
        public void close() {
            stream.close();
        }
    }
}
