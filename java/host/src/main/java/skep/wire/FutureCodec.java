package skep.wire;

import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** The codec of a future: a list of its state, and its value, its exception or its number in {@link Futures}. */
final class FutureCodec extends Codec.Fixed {
    private static final int PENDING = 0;
    private static final int SUCCEEDED = 1;
    private static final int FAILED = 2;
    private static final int CANCELLED = 3;

    /** Whether the declared type lets its holder complete it, and not only cancel it. */
    final boolean isCompletable;
    private final Codec value;
    private final Codec failure;

    /** Either part may be null. */
    record Outcome(Object value, Throwable failure) {
        void complete(CompletableFuture<Object> future) {
            if (failure == null) future.complete(value);
            else if (failure instanceof CancellationException) future.cancel(true);
            else future.completeExceptionally(failure);
        }

        /** Of a future that is done. */
        static Outcome of(Future<?> future) {
            try {
                return new Outcome(future.get(), null);
            } catch (ExecutionException wrapper) {
                return new Outcome(null, wrapper.getCause() == null ? wrapper : wrapper.getCause());
            } catch (InterruptedException | RuntimeException failure) {
                return new Outcome(null, failure);
            }
        }
    }

    private FutureCodec(GenericType type, Types types) {
        isCompletable = type.raw() == CompletableFuture.class;
        value = types.codec(type.argument(0));
        failure = types.codec(GenericType.of(Throwable.class));
    }

    /** Returns null for any other type. */
    static Codec of(GenericType type, Types types) {
        Class<?> raw = type.raw();
        if (raw != CompletableFuture.class && raw != CompletionStage.class && raw != Future.class) return null;
        if (types.side != Types.Side.GUEST_OF_RUST) return new FutureCodec(type, types);
        // A host in Rust gets a handle, and calls `get`.
        return new RemoteType(GenericType.of(Future.class, type.argument(0)), types);
    }

    @Override
    String obstacle() {
        return value.obstacle();
    }

    @Override
    void put(Out out, Object given) {
        if (out.hashesIdentity(given)) return;
        Future<?> future = given instanceof CompletionStage<?> stage ? stage.toCompletableFuture() : (Future<?>) given;
        if (future.isDone()) {
            writeOutcome(out, Outcome.of(future));
            return;
        }
        out.enter(Format.LIST, 2);
        out.integer(PENDING);
        out.integer(out.peer.futures.send(future, this));
        out.leave();
    }

    @Override
    Object get(In in, byte tag) {
        CompletableFuture<Object> future = new CompletableFuture<>();
        in.enterList(tag, 2);
        long state = in.integer();
        if (state == PENDING) in.peer.futures.receive(in.integer(), future, this);
        else readContent(in, state).complete(future);
        in.leave();
        return future;
    }

    void writeOutcome(Out out, Outcome outcome) {
        out.enter(Format.LIST, 2);
        if (outcome.failure == null) {
            out.integer(SUCCEEDED);
            value.write(out, outcome.value);
        } else if (outcome.failure instanceof CancellationException) {
            out.integer(CANCELLED);
            out.tag(Format.NULL);
        } else {
            out.integer(FAILED);
            // As with a service, what went wrong in the host is the host's secret.
            failure.write(out, out.peer.isHost ? withoutTrace("the host's future failed") : outcome.failure);
        }
        out.leave();
    }

    Outcome readOutcome(In in) {
        in.enterList(in.tag(), 2);
        return readContent(in, in.integer());
    }

    private Outcome readContent(In in, long state) {
        if (state == SUCCEEDED) return new Outcome(value.read(in), null);
        Throwable thrown = (Throwable) failure.read(in);
        if (state == CANCELLED) return new Outcome(null, new CancellationException());
        if (state != FAILED || thrown == null) throw new BadValue("expected the state of a future");
        return new Outcome(null, thrown);
    }

    private static Throwable withoutTrace(String message) {
        Throwable failure = new RuntimeException(message);
        failure.setStackTrace(new StackTraceElement[0]);
        return failure;
    }
}
