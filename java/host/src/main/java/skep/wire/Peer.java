package skep.wire;

import java.lang.reflect.InvocationTargetException;
import java.util.concurrent.CancellationException;
import skep.wire.Call.Answer;
import skep.wire.Call.Request;
import skep.wire.Transport.Lost;

/**
 * One side of a connection, which makes calls and answers them. While a thread waits for an answer,
 * it runs the calls that come back within its own. Subclasses say what a host or a guest does besides.
 */
public class Peer {
    /** What {@link #call} returns if the caller is to run a default method itself. */
    static final Object INHERITED = new Object();

    public final Handles handles;
    final Futures futures;
    /** The host has limits, trusts nothing, and can cancel its calls. */
    final boolean isHost;
    private final Dispatcher dispatcher;
    private final MessageReader reader;
    private final MessageWriter writer;
    private final ThreadLocal<ThreadState> threads = new ThreadLocal<>();
    private volatile long timeLimit = Long.MAX_VALUE;

    private static final class ThreadState {
        /** The id of the other side's call that the thread is running, or 0. */
        long serving;
        int depth;
        /** The copy of an exception that a call last threw to this thread, and that call's id. */
        Throwable caught;
        long caughtId;
    }

    @SuppressWarnings("this-escape")
    public Peer(Transport transport, long sizeLimit, boolean isHost) {
        this.isHost = isHost;
        handles = new Handles(this);
        futures = new Futures(this);
        dispatcher = new Dispatcher(this);
        reader = new MessageReader(transport, sizeLimit, this, dispatcher);
        writer = new MessageWriter(transport, sizeLimit, this, dispatcher);
    }

    /** Calls one of the other side's objects. A {@link BadValue} or a {@link Lost} goes through {@link #explain}. */
    public Object call(long handle, Operation operation, Object[] arguments) throws Exception {
        ThreadState state = state();
        if (reader.isCopyingOnThisThread() || writer.isCopyingOnThisThread()) {
            throw new IllegalStateException(operation + " was called while a value was being copied");
        }
        Call call = new Call(operation, state.serving == 0);
        try {
            if (operation.obstacle != null && operation.isInheritable) return INHERITED;
            if (operation.obstacle != null) throw new BadValue(operation.obstacle);
            if (state.depth >= Format.MAX_CALL_DEPTH) {
                throw new BadValue("calls nest more than " + Format.MAX_CALL_DEPTH + " deep");
            }
            exchange(call, handle, arguments, state);
            if (call.answer.badValue != null) throw call.answer.badValue;
            if (call.answer.hasArguments) call.copyBack.apply();
        } catch (BadValue | Lost failure) {
            throw explain(operation, failure);
        } catch (InterruptedException interrupt) {
            if (operation.declares(interrupt)) throw interrupt;
            Thread.currentThread().interrupt();
            throw explain(operation, new CancellationException());
        }
        if (call.answer.thrown == null) return call.answer.result;
        throw failure(call, state);
    }

    /** Answers calls until the connection is lost, and returns why it was. */
    public final Lost.Cause serve() {
        serve(dispatcher.serveOnThisThread());
        return dispatcher.lost.why;
    }

    public final boolean isLost() {
        return dispatcher.lost != null;
    }

    /** Starts the {@link Watchdog}. Returns false if the system refuses a thread. */
    protected final boolean watch() {
        return dispatcher.watchdog.start();
    }

    /** Lets so many of the host's calls run at once, and the plugin's threads call as they like. */
    protected final void setConcurrency(int hostCalls) {
        int pluginCalls = hostCalls > 1 ? Format.MAX_CONCURRENT_CALLS : Format.MAX_CALLBACKS;
        dispatcher.configure(isHost ? hostCalls : pluginCalls, hostCalls > 1);
    }

    protected final void setTimeLimit(long nanoseconds) {
        timeLimit = nanoseconds;
        dispatcher.watchdog.wake();
    }

    protected final long timeLimit() {
        return timeLimit;
    }

    protected final void lose(Lost.Cause cause) {
        dispatcher.lose(new Lost(cause));
    }

    /** Runs a call of the other side's. */
    protected Object perform(Operation operation, Object target, Object[] arguments) throws Throwable {
        try {
            return operation.method.invoke(target, arguments);
        } catch (InvocationTargetException wrapper) {
            Throwable thrown = wrapper.getCause();
            throw thrown instanceof InvocationTargetException inner && inner.getCause() != null
                    ? inner.getCause() : thrown;
        }
    }

    /** What the other side is told of an exception that its call met. */
    protected Thrown describe(Throwable thrown, boolean isDeclared) {
        return new Thrown(thrown.getClass().getName(), thrown.getMessage(), null);
    }

    /**
     * What a caller is thrown when the other side threw.
     *
     * @param copy null unless the exception was declared
     * @param began when the call did, by {@link System#nanoTime}
     * @param hidden the last exception of a method that this side ran within the call, or null
     */
    protected Exception failed(Thrown thrown, Exception copy, long began, Throwable hidden) {
        if (copy != null) return copy;
        return thrown.isRefusal() ? new SecurityException(thrown.message()) : new RuntimeException(thrown.message());
    }

    /**
     * What a caller is thrown for a {@link BadValue}, a {@link Lost} or a {@link CancellationException}.
     * {@code operation} is null outside a call.
     */
    protected RuntimeException explain(Operation operation, RuntimeException failure) {
        return failure;
    }

    protected RuntimeException revoked(Class<?> type) {
        return new SecurityException("this " + type.getName() + " was revoked");
    }

    /** Returns a {@link Request} or an {@link Answer}, or null for any other message and for an interrupt. */
    final Object read() {
        return reader.read();
    }

    final void serve(Call server) {
        ThreadState state = state();
        try {
            for (Request request; (request = dispatcher.await(server)) != null; ) answer(request, server, state);
        } catch (Lost lost) {
            dispatcher.lose(lost);
        }
    }

    final void complete(long number, FutureCodec codec, FutureCodec.Outcome outcome) {
        try {
            try {
                writer.completion(number, codec, outcome);
            } catch (BadValue bad) {
                writer.completion(number, codec, new FutureCodec.Outcome(null, bad));
            }
        } catch (Lost lost) {
            dispatcher.lose(lost);
        }
    }

    private void exchange(Call call, long handle, Object[] arguments, ThreadState state) throws InterruptedException {
        if (call.operation.copiesBack) call.copyBack = new CopyBack();
        dispatcher.begin(call);
        state.depth++;
        try {
            try {
                writer.call(call, state.serving, handle, arguments);
            } catch (BadValue bad) {
                dispatcher.withdraw(call);
                throw bad;
            }
            for (Request request; (request = dispatcher.await(call)) != null; ) answer(request, call, state);
            if (call.isCancelled) {
                writer.cancel(call.id);
                Thread.interrupted();
                throw new InterruptedException();
            }
        } catch (Error error) {
            // It may have struck halfway through a message.
            lose(Lost.Cause.BROKEN);
            throw error;
        } finally {
            state.depth--;
            dispatcher.end(call);
        }
    }

    private Exception failure(Call call, ThreadState state) {
        Answer answer = call.answer;
        Throwable own = call.servedFailure;
        // An exception that only passed through the other side arrives as itself.
        boolean isOwn = own != null && answer.rethrownId == call.servedFailureId;
        if (isOwn && own instanceof Exception exception && call.operation.declares(own)) return exception;
        if (answer.thrown.isBadValue()) {
            return explain(call.operation, new BadValue(Thrown.printable(answer.thrown.message())));
        }
        state.caught = answer.copy;
        state.caughtId = call.id;
        return failed(answer.thrown, answer.copy, call.began, own);
    }

    private void answer(Request request, Call waiting, ThreadState state) {
        long outer = state.serving;
        Object result = null;
        Throwable thrown = null;
        state.serving = request.id;
        try {
            if (request.refusal == null) result = run(request);
        } catch (Throwable failure) {
            thrown = failure;
        } finally {
            state.serving = outer;
        }
        // A call stays open while its answer cannot be sent, or a plugin that reads nothing could have any number.
        if (isHost) writer.awaitTurn();
        dispatcher.finish(request);
        try {
            if (request.refusal != null) writer.refusal(request.id, request.refusal);
            else if (thrown == null) writer.result(request, result);
            else sendThrown(request, thrown, waiting, state);
        } catch (BadValue bad) {
            writer.refusal(request.id, Thrown.of(bad, this));
        } catch (Error error) {
            lose(Lost.Cause.BROKEN);
            throw error;
        }
    }

    private Object run(Request request) throws Throwable {
        Operation operation = request.operation;
        Object[] arguments = request.arguments;
        if (operation.isInheritable && !operation.isOverriddenBy(request.target)) return INHERITED;
        int[] watched = operation.unchangeable;
        if (watched.length == 0) return perform(operation, request.target, arguments);
        long[] digests = new long[arguments.length];
        for (int i : watched) digests[i] = Digest.of(operation.parameters[i], arguments[i]);
        Object result = perform(operation, request.target, arguments);
        for (int i : watched) {
            if (digests[i] == Digest.of(operation.parameters[i], arguments[i])) continue;
            throw new BadValue("the method changed argument " + i + ", which is a copy; bring the change back with "
                    + "copyBack(" + operation.owner.getSimpleName() + ".class, \"" + operation.method.getName()
                    + "\", " + i + ")");
        }
        return result;
    }

    private void sendThrown(Request request, Throwable thrown, Call waiting, ThreadState state) {
        if (thrown instanceof BadValue bad) throw bad;
        if (thrown instanceof Refused) {
            writer.refusal(request.id, Thrown.refusal(thrown.getMessage()));
            return;
        }
        boolean isDeclared = request.operation.declares(thrown);
        waiting.servedFailure = thrown;
        waiting.servedFailureId = request.id;
        long rethrownId = thrown == state.caught ? state.caughtId : 0;
        writer.thrown(request, describe(thrown, isDeclared), isDeclared ? thrown : null, rethrownId);
    }

    private ThreadState state() {
        ThreadState state = threads.get();
        if (state == null) threads.set(state = new ThreadState());
        return state;
    }

    /** Thrown by {@link #perform} for a call that may not run. The caller gets a SecurityException. */
    protected static final class Refused extends Exception {
        private static final long serialVersionUID = 1;

        public Refused(String message) {
            super(message, null, false, false);
        }
    }
}
