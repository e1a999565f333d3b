package skep.wire;

import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import skep.wire.Call.Request;
import skep.wire.Transport.Lost;

/** Sends each kind of message in {@link Format}, one at a time. After a {@link BadValue}, nothing was sent. */
final class MessageWriter {
    private final ReentrantLock lock = new ReentrantLock();
    private final Out out;
    private final long sizeLimit;
    private final Peer peer;
    private final Dispatcher dispatcher;

    MessageWriter(Transport transport, long sizeLimit, Peer peer, Dispatcher dispatcher) {
        out = new Out(transport, Transport.FRAME_BYTES, peer);
        this.sizeLimit = sizeLimit;
        this.peer = peer;
        this.dispatcher = dispatcher;
    }

    /** Copying runs getters and iterators, which must not start a message within this one. */
    boolean isCopyingOnThisThread() {
        return lock.isHeldByCurrentThread();
    }

    /** Returns once the messages that are being sent now have gone. */
    void awaitTurn() {
        lock.lock();
        lock.unlock();
    }

    void call(Call call, long parentId, long handle, Object[] arguments) {
        Operation operation = call.operation;
        send(Format.CALL, call.id, out -> {
            out.integer(parentId);
            out.integer(handle);
            out.text(operation.selector);
            out.enter(Format.LIST, operation.parameters.length);
            for (int i = 0; i < operation.parameters.length; i++) {
                out.copyBack = operation.isCopiedBack[i] ? call.copyBack : null;
                operation.parameters[i].write(out, arguments[i]);
            }
        });
    }

    void result(Request request, Object result) {
        if (result == Peer.INHERITED) {
            send(Format.INHERITED, request.id, out -> {});
            return;
        }
        send(Format.RETURN, request.id, out -> {
            request.operation.result.write(out, result);
            if (request.copyBack != null) request.copyBack.writeAnswer(out, request.operation, request.arguments);
        });
    }

    /** {@code declared} is the exception, or null if the method does not declare it. */
    void thrown(Request request, Thrown told, Throwable declared, long rethrownId) {
        send(Format.THROW, request.id, out -> {
            write(told);
            request.operation.exceptions.write(out, declared);
            out.integer(rethrownId);
            if (request.copyBack != null) request.copyBack.writeAnswer(out, request.operation, request.arguments);
        });
    }

    /** For a call that did not run, or whose outcome cannot cross. */
    void refusal(long id, Thrown told) {
        send(Format.THROW, id, out -> {
            write(told);
            out.tag(Format.NULL);
            out.tag(Format.NULL);
        });
    }

    void cancel(long id) {
        send(Format.CANCEL, id, out -> {});
    }

    void completion(long number, FutureCodec codec, FutureCodec.Outcome outcome) {
        send(Format.COMPLETE, number, out -> codec.writeOutcome(out, outcome));
    }

    private void write(Thrown told) {
        out.text(told.className());
        out.text(told.message());
        out.text(told.trace());
    }

    private void send(byte kind, long id, Consumer<Out> values) {
        lock.lock();
        try {
            for (Handles.Holder dropped; (dropped = peer.handles.nextDropped()) != null; ) {
                out.begin(Format.RELEASE, dropped.number, sizeLimit);
                out.integer(dropped.timesReceived);
                out.end();
            }
            out.begin(kind, id, kind == Format.THROW ? Math.max(sizeLimit, Format.LEAST_THROW_BYTES) : sizeLimit);
            try {
                values.accept(out);
            } catch (RuntimeException | LinkageError failure) {
                BadValue bad = BadValue.of(failure);
                out.abandon();
                throw bad;
            }
            out.end();
        } catch (Lost why) {
            throw dispatcher.lose(why);
        } finally {
            lock.unlock();
        }
    }
}
