package skep.host;

import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import skep.wire.TypeOptions;

/**
 * The {@code skep} child process that supervises a host's plugins. One serves any number of plugins
 * and threads. If it is closed, or this JVM ends, so do all of their cells.
 */
public final class Skep implements AutoCloseable {
    private static final String PROTOCOL = "2 ";

    private final Process child;
    private final UnixDomainSocketAddress address;
    private final Map<List<Object>, Contract> contracts = new ConcurrentHashMap<>();
    private long ticket;

    private Skep(Process child, UnixDomainSocketAddress address) {
        this.child = child;
        this.address = address;
    }

    /** Starts the program that {@code SKEP_BINARY} names, or else the {@code skep} on {@code PATH}. */
    public static Skep start() throws IOException {
        return start(Path.of(Objects.requireNonNullElse(System.getenv("SKEP_BINARY"), "skep")));
    }

    /** Starts the given program. By default, plugins run on the JDK that this JVM is of. */
    public static Skep start(Path program) throws IOException {
        ProcessBuilder builder =
                new ProcessBuilder(program.toString(), "host").redirectError(ProcessBuilder.Redirect.INHERIT);
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        Process child = builder.start();
        String greeting = child.inputReader().readLine();
        if (greeting == null || !greeting.startsWith(PROTOCOL)) {
            child.destroy();
            throw new IOException(program + " did not start as the skep of this jar's release");
        }
        return new Skep(child, UnixDomainSocketAddress.of(greeting.substring(PROTOCOL.length())));
    }

    /** Prepares to open a plugin that is called through {@code api}. */
    public <T> PluginBuilder<T> plugin(Class<T> api) {
        return new PluginBuilder<>(this, api);
    }

    /** Kills every cell that is still open. */
    @Override
    public void close() throws IOException {
        child.getOutputStream().close();
        child.onExit().join();
    }

    Contract contract(List<Class<?>> roots, List<Class<?>> shared, TypeOptions options, List<String> classPath) {
        // A record's own equals and hashCode take a JVM 30 ms to link.
        List<Object> key = List.of(List.copyOf(roots), List.copyOf(shared), options.allowed(), options.handles(),
                options.codecs(), options.copiedBack());
        Contract known = contracts.get(key);
        if (known != null && known.fits(classPath)) return known;
        Contract made = new Contract(roots, shared, options, classPath);
        contracts.put(key, made);
        return made;
    }

    /** One plugin's connections: for calls to its supervisor, for calls back, and two bells. */
    synchronized List<SocketChannel> connect() {
        List<SocketChannel> sockets = new ArrayList<>();
        ticket++;
        // An interrupt would close the sockets.
        boolean wasInterrupted = Thread.interrupted();
        try {
            // Its process id is part of the address, and may by now be another's.
            if (!child.isAlive()) throw new IOException("it has ended");
            while (sockets.size() < 4) {
                sockets.add(SocketChannel.open(address));
                sockets.get(sockets.size() - 1).write(ByteBuffer.allocate(Long.BYTES).putLong(0, ticket));
            }
            return sockets;
        } catch (IOException failure) {
            sockets.forEach(SocketTransport::release);
            throw new PluginException.Closed("cannot reach the skep process: " + failure.getMessage(), failure);
        } finally {
            if (wasInterrupted) Thread.currentThread().interrupt();
        }
    }
}
