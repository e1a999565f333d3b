package skep.host;

import java.io.IOException;
import java.lang.reflect.Array;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import skep.wire.Handles;
import skep.wire.Peer;
import skep.wire.Scalar;
import skep.wire.RemoteType;
import skep.wire.Thrown;
import skep.wire.Transport.Lost;
import skep.wire.Types;

/** One cell as its supervisor shows it: its gate, its denials and its end. */
final class Cell {
    private static final RemoteType SUPERVISOR = Types.remoteOf(Supervisor.class);
    private static final RemoteType LISTENER = Types.remoteOf(Listener.class);

    final Supervisor supervisor;
    final SocketChannel outBell;
    final SocketChannel inBell;
    /** Set when the supervisor says so, which may be before any call has found it. */
    volatile boolean hasEnded;
    private final List<SocketChannel> sockets;
    private Selector selector;
    private Thread listening;
    private volatile Report report;

    Cell(List<SocketChannel> sockets) {
        this.sockets = sockets;
        outBell = sockets.get(2);
        inBell = sockets.get(3);
        try {
            selector = Selector.open();
            sockets.get(0).configureBlocking(false);
        } catch (IOException failure) {
            abandon();
            throw new PluginException.Closed("cannot reach the skep process: " + failure.getMessage(), failure);
        }
        Peer calls = new Peer(new SocketTransport(sockets.get(0), selector), Long.MAX_VALUE, false) {
            @Override
            protected Exception failed(Thrown thrown, Exception copy, long began, Throwable hidden) {
                return new PluginException.Rejected(thrown.message());
            }
        };
        supervisor = (Supervisor) calls.handles.proxy(Handles.FIRST, SUPERVISOR);
    }

    void listen(Listener listener) {
        Peer calls = new Peer(new SocketTransport(sockets.get(1), null), Long.MAX_VALUE, false);
        calls.handles.export(listener, LISTENER);
        listening = new Thread(calls::serve, "skep-listener");
        listening.setDaemon(true);
        listening.start();
    }

    /** The gate waits for the listener, so the listener must not wait for the gate or the plugin. */
    void forbidListener() {
        if (Thread.currentThread() == listening) {
            throw new IllegalStateException("a veto or an output stream must not use its plugin");
        }
    }

    /** Returns why the event must not happen, or null. */
    String submit(String name, Object[] arguments) {
        List<Scalar> scalars = new ArrayList<>();
        for (Object argument : arguments) scalars.add(new Scalar(scalar(argument)));
        return ask(() -> supervisor.submit(name, scalars));
    }

    List<Denial> denials() {
        return report != null ? report.denials() : ask(supervisor::denials);
    }

    /** What a call that began at this {@link System#nanoTime} was refused. */
    List<Denial> denialsSince(long began) {
        long now = ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
        // The two clocks are read together, since `ask` may wait its turn.
        long since = now - (System.nanoTime() - began) / 1000;
        return ask(() -> supervisor.denialsSince(since));
    }

    /** Waits for the cell to end, and kills it after so many milliseconds. */
    Report finish(int grace) {
        // What the cell is waiting for may be a veto that never returns.
        if (grace == 0) SocketTransport.release(sockets.get(1));
        synchronized (this) {
            try {
                if (report == null) report = supervisor.finish(grace);
            } catch (Lost lost) {
                report = new Report("error", null, "the skep process has ended", false, List.of(), null);
            } finally {
                abandon();
            }
            return report;
        }
    }

    /** A supervisor that loses its host kills the cell. */
    void abandon() {
        SocketTransport.release(selector);
        sockets.forEach(SocketTransport::release);
    }

    <T> T ask(Supplier<T> question) {
        forbidListener();
        try {
            return question.get();
        } catch (Lost lost) {
            throw new PluginException.Closed("the plugin is closed, or its skep process has ended", null);
        }
    }

    /** Rules know integers, floats and text. */
    private static Object scalar(Object value) {
        if (value instanceof Long || value instanceof Integer || value instanceof Short || value instanceof Byte) {
            return ((Number) value).longValue();
        }
        if (value instanceof Double || value instanceof Float) return ((Number) value).doubleValue();
        if (value != null && Handles.isRemote(value)) return "handle";
        if (value instanceof Enum<?> constant) return constant.name();
        if (value instanceof Collection<?> members) return (long) members.size();
        if (value instanceof Map<?, ?> entries) return (long) entries.size();
        return value != null && value.getClass().isArray()
                ? (Object) (long) Array.getLength(value) : String.valueOf(value);
    }
}
