package skep.host;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import skep.wire.BadValue;
import skep.wire.Operation;
import skep.wire.Peer;
import skep.wire.Thrown;
import skep.wire.Transport;
import skep.wire.Transport.Lost;

/** The host's side of the connection to one plugin: the gate, the cell's end, and typed exceptions. */
final class HostPeer extends Peer {
    /** How long a cell may take to end once its channel is closed, as for its shutdown hooks. */
    private static final int GRACE_MILLISECONDS = 1000;
    /** Long enough to be no limit, and short enough to add to a time. */
    private static final Duration LONGEST = Duration.ofDays(36_500);

    private final Rings rings;
    private final Cell cell;
    /** Null if nobody looks at events. */
    private final Contract events;
    private boolean hasStarted;
    private PluginException ending;
    /** Whether a caller has been thrown {@code ending}, or has closed the plugin. */
    private volatile boolean isEndKnown;

    HostPeer(Rings rings, long sizeLimit, int concurrency, Cell cell, Contract events) {
        super(rings, sizeLimit, true);
        this.rings = rings;
        this.cell = cell;
        this.events = events;
        setConcurrency(concurrency);
    }

    void setTimeLimit(Duration limit) {
        setTimeLimit((limit.compareTo(LONGEST) < 0 ? limit : LONGEST).toNanos());
    }

    /** The first frame says that the JVM is up. No code of the plugin's has run by then. */
    void awaitStart() {
        if (!watch()) throw new PluginException.Closed("cannot start a thread to watch the plugin", null);
        try {
            if (!rings.awaitFrame()) throw new PluginException.Cancelled("the opening of a plugin was interrupted");
            rings.receive(new byte[Transport.FRAME_BYTES]);
        } catch (Lost lost) {
            throw end(lost.why);
        }
        synchronized (this) {
            hasStarted = true;
        }
    }

    boolean isOpen() {
        return !isLost() && !cell.hasEnded;
    }

    Report close() {
        cell.forbidListener();
        synchronized (this) {
            if (ending == null) ending = new PluginException.Closed("the plugin was closed", null);
        }
        isEndKnown = true;
        lose(Lost.Cause.CLOSED);
        rings.close();
        return cell.finish(GRACE_MILLISECONDS);
    }

    @Override
    public Object call(long handle, Operation operation, Object[] arguments) throws Exception {
        cell.forbidListener();
        if (isEndKnown) throw new PluginException.Closed("the plugin has ended", end(Lost.Cause.CLOSED));
        return super.call(handle, operation, arguments);
    }

    @Override
    protected Object perform(Operation operation, Object target, Object[] arguments) throws Throwable {
        String refusal = events == null ? null : cell.submit(events.eventOf(operation), arguments);
        if (refusal != null) throw new Refused(refusal);
        try {
            return super.perform(operation, target, arguments);
        } catch (PluginException.Denied denied) {
            // The service gave an event of its own, and that was refused.
            throw new Refused("the host was refused what this call needs");
        }
    }

    @Override
    protected Thrown describe(Throwable thrown, boolean isDeclared) {
        return new Thrown(null, isDeclared ? thrown.getMessage() : "the host's service failed", null);
    }

    @Override
    protected Exception failed(Thrown thrown, Exception copy, long began, Throwable hidden) {
        if (copy != null) {
            // The plugin's frames, and then the caller's.
            List<StackTraceElement> frames = new ArrayList<>(List.of(copy.getStackTrace()));
            frames.addAll(List.of(new Throwable().getStackTrace()));
            copy.setStackTrace(frames.toArray(new StackTraceElement[0]));
        }
        Exception failure = copy != null
                ? copy : new PluginException.Thrown(thrown.className(), thrown.message(), thrown.trace());
        List<Denial> denials = cell.denialsSince(began);
        if (!denials.isEmpty()) failure = new PluginException.Denied(denials, failure);
        if (hidden != null) failure.addSuppressed(hidden);
        return failure;
    }

    @Override
    protected RuntimeException explain(Operation operation, RuntimeException failure) {
        if (failure instanceof Lost lost) {
            PluginException why = end(lost.why);
            if (operation != null) isEndKnown = true;
            return why;
        }
        if (!(failure instanceof BadValue)) return new PluginException.Cancelled(operation + " was interrupted");
        if (failure.getCause() instanceof PluginException.Revoked revoked) return revoked;
        String where = operation == null ? "" : operation + ": ";
        return new PluginException.BadValue(where + failure.getMessage(), failure.getCause());
    }

    @Override
    protected RuntimeException revoked(Class<?> type) {
        return new PluginException.Revoked("this " + type.getName() + " was revoked");
    }

    private synchronized PluginException end(Lost.Cause cause) {
        if (ending != null) return ending;
        // A plugin whose channel closed first would exit by itself, and so hide why it was ended.
        Report report = cell.finish(cause == Lost.Cause.CLOSED ? GRACE_MILLISECONDS : 0);
        rings.close();
        ending = switch (cause) {
            case TIMED_OUT -> new PluginException.Limit("call",
                    "a call reached its time limit of " + timeLimit() / 1_000_000 + " ms");
            case BROKEN -> new PluginException.Closed("the plugin's channel is broken, so it was ended", null);
            case CLOSED -> endingOf(report);
        };
        return ending;
    }

    private PluginException endingOf(Report report) {
        String status = report.status();
        if (status.endsWith("-limit")) return new PluginException.Limit(status.replace("-limit", ""), report.message());
        return switch (status) {
            case "ok", "exit" ->
                    new PluginException.Exited(report.exitCode(), "the plugin exited with code " + report.exitCode());
            case "signal" -> new PluginException.Exited(-1, report.message());
            case "rule-violation" -> new PluginException.Denied(report.message(), report.denials(), null);
            default -> hasStarted
                    ? new PluginException.Closed(report.message(), null)
                    : new PluginException.Rejected(report.message());
        };
    }
}
