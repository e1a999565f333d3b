package skep.protocol;

import java.nio.file.Path;
import java.time.Duration;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * What a protocol can do on its node. Any thread may use it.
 *
 * <p>Sending never waits. A capsule that is sent from here is paid for from its counter's stock;
 * see {@link Arrival} for one that answers another, and {@link Protocol#refused} for one that is not.
 */
public final class Node {
    private final Dispatcher dispatcher;
    final ScheduledThreadPoolExecutor timers = new ScheduledThreadPoolExecutor(1);

    Node(Dispatcher dispatcher) {
        this.dispatcher = dispatcher;
        timers.setRemoveOnCancelPolicy(true);
    }

    public String name() {
        return dispatcher.nodeName;
    }

    /** The node's public key, as 64 hexadecimal digits. Unlike a name, no other node has it. */
    public String id() {
        return dispatcher.nodeId;
    }

    /** The version in the primary protocol's manifest. */
    public int version() {
        return dispatcher.version;
    }

    /** The granted neighbours whose links are up. */
    public List<Neighbour> neighbours() {
        return List.copyOf(dispatcher.reachable);
    }

    /** The granted neighbours, whether their links are up or down. */
    public List<Neighbour> allNeighbours() {
        return List.copyOf(dispatcher.neighbours.values());
    }

    /** The granted neighbour with this {@link Neighbour#index}. */
    public Optional<Neighbour> neighbour(int index) {
        return Optional.ofNullable(dispatcher.neighbours.get(index));
    }

    /** The open sessions, oldest first. */
    public List<Session> sessions() {
        return List.copyOf(dispatcher.sessions.values());
    }

    /** A file or folder, if both the token and this node grant one by that name. */
    public Optional<Path> file(String name) {
        return Optional.ofNullable(dispatcher.files.get(name));
    }

    /** A key, if both the token and this node grant one by that name. */
    public Optional<Key> key(String name) {
        return Optional.ofNullable(dispatcher.keys.get(name));
    }

    /** What the token asks for and this node does not grant, such as {@code "fact load"}. */
    public List<String> withheld() {
        return List.copyOf(dispatcher.withheld);
    }

    /**
     * Has the node read a host fact, which both the token and this node must grant. The fact is the
     * outcome's output. {@code then} runs in turn with the protocol's other methods.
     */
    public void fact(String name, Consumer<Outcome> then) {
        dispatcher.requests.make(Wire.FACT, 0, name, then);
    }

    /**
     * Has the node run an ordinary program in a cell of its own, with this protocol's grants and
     * limits. Each granted host fact is a file in the program's working directory. {@code then} runs
     * in turn with the protocol's other methods.
     *
     * @param jar the path of a runnable jar among the protocol's resources
     * @param time the longest that the program may run
     */
    public void run(String jar, List<String> args, Duration time, Consumer<Outcome> then) {
        StringBuilder words = new StringBuilder(jar);
        for (String arg : args) {
            if (arg.indexOf('\0') >= 0) throw new IllegalArgumentException("an argument cannot hold NUL");
            words.append('\0').append(arg);
        }
        int milliseconds = (int) Math.max(1, Math.min(time.toMillis(), Integer.MAX_VALUE));
        dispatcher.requests.make(Wire.RUN, milliseconds, words.toString(), then);
    }

    /** Ends the protocol on this node, after what it has sent. It never runs here again under this token. */
    public void end() {
        dispatcher.wire.order(Wire.END, 0, 0, 0, Wire.NOTHING);
    }

    public void forward(Capsule<?> capsule, Neighbour to) {
        send(Wire.FORWARD, capsule, to, Wire.NO_RECEIPT);
    }

    /** Sends to every neighbour. */
    public void multicast(Capsule<?> capsule) {
        multicast(capsule, dispatcher.reachable);
    }

    public void multicast(Capsule<?> capsule, Collection<Neighbour> to) {
        multicast(capsule, to, Wire.NO_RECEIPT);
    }

    /** Runs a task once, in turn with the protocol's other methods. */
    public Future<?> after(Duration delay, Task task) {
        return timers.schedule(new Timer(dispatcher, task), delay.toNanos(), TimeUnit.NANOSECONDS);
    }

    /** Runs a task after each period, until it is cancelled. */
    public Future<?> every(Duration period, Task task) {
        long nanos = period.toNanos();
        return timers.scheduleWithFixedDelay(new Timer(dispatcher, task), nanos, nanos, TimeUnit.NANOSECONDS);
    }

    /** Work for a timer. */
    public interface Task {
        void run() throws Exception;
    }

    void send(byte order, Capsule<?> capsule, Neighbour to, long receipt) {
        dispatcher.wire.capsule(order, dispatcher.typeOf(capsule), capsule, to.index(), null, receipt);
    }

    void multicast(Capsule<?> capsule, Collection<Neighbour> to, long receipt) {
        CapsuleType type = dispatcher.typeOf(capsule);
        BitSet links = new BitSet();
        for (Neighbour neighbour : to) links.set(neighbour.index());
        if (!links.isEmpty()) dispatcher.wire.capsule(Wire.MULTICAST, type, capsule, links.cardinality(), links, receipt);
    }

    private record Timer(Dispatcher dispatcher, Task task) implements Runnable {
        @Override
        public void run() {
            dispatcher.runInTurn(task);
        }
    }
}
