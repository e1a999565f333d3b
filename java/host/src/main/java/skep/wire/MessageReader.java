package skep.wire;

import skep.wire.Call.Answer;
import skep.wire.Call.Request;
import skep.wire.Transport.Lost;

/** Reads each kind of message in {@link Format}, on whichever thread the dispatcher has chosen. */
final class MessageReader {
    private final Transport transport;
    private final In in;
    private final long sizeLimit;
    private final Peer peer;
    private final Dispatcher dispatcher;
    /** Not volatile: a thread only asks whether it is itself. */
    private Thread copying;

    MessageReader(Transport transport, long sizeLimit, Peer peer, Dispatcher dispatcher) {
        this.transport = transport;
        in = new In(transport, peer);
        this.sizeLimit = sizeLimit;
        this.peer = peer;
        this.dispatcher = dispatcher;
    }

    /** Copying runs constructors and setters, which must not wait for a message within this one. */
    boolean isCopyingOnThisThread() {
        return copying == Thread.currentThread();
    }

    /** See {@link Peer#read}. */
    Object read() {
        if (!transport.awaitFrame()) return null;
        byte kind = in.begin(sizeLimit);
        copying = Thread.currentThread();
        try {
            Object message = kind == Format.CALL ? request() : other(kind);
            if (in.end()) return message;
            if (peer.isHost) peer.handles.forgetExcess();
            return null;
        } catch (Error error) {
            dispatcher.lose(new Lost(Lost.Cause.BROKEN));
            throw error;
        } finally {
            copying = null;
        }
    }

    private Object other(byte kind) {
        if (kind == Format.RETURN || kind == Format.THROW || kind == Format.INHERITED) return answer(kind);
        if (kind == Format.RELEASE) peer.handles.release(in.id, header());
        else if (kind == Format.COMPLETE) peer.futures.readCompletion(in);
        else if (kind == Format.CANCEL && !peer.isHost) dispatcher.cancel(in.id);
        else throw new Lost(Lost.Cause.BROKEN);
        return null;
    }

    /** A number without which the message cannot even be refused. */
    private long header() {
        try {
            return in.integer();
        } catch (BadValue malformed) {
            throw new Lost(Lost.Cause.BROKEN);
        }
    }

    private Request request() {
        Request request = new Request();
        request.id = in.id;
        request.parentId = header();
        if (request.id == 0) throw new Lost(Lost.Cause.BROKEN);
        try {
            if (peer.isHost && request.parentId == 0 && dispatcher.heldBytes() / Format.HELD_SIZE_LIMITS >= sizeLimit) {
                throw new BadValue("the arguments of the plugin's calls that are under way are too large");
            }
            readArguments(request);
            request.bytes = in.budget.spent();
        } catch (RuntimeException | LinkageError failure) {
            request.refusal = Thrown.of(BadValue.of(failure), peer);
        }
        return request;
    }

    private void readArguments(Request request) {
        Handles.Export target = peer.handles.find(in.integer());
        if (target == null) {
            request.refusal = Thrown.refusal("this handle was revoked");
            return;
        }
        String selector = in.text();
        Operation operation = target.type.operation(selector);
        if (operation == null) throw new BadValue(target.type.type.getName() + " has no method " + selector);
        if (operation.obstacle != null) throw new BadValue(operation.obstacle);
        if (operation.copiesBack) request.copyBack = new CopyBack();
        Object[] arguments = new Object[operation.parameters.length];
        in.enterList(in.tag(), arguments.length);
        for (int i = 0; i < arguments.length; i++) {
            in.copyBack = operation.isCopiedBack[i] ? request.copyBack : null;
            arguments[i] = operation.parameters[i].read(in);
        }
        request.target = target.object;
        request.operation = operation;
        request.arguments = arguments;
    }

    /** That of a cancelled call is read too, so that the handles in it are released. */
    private Answer answer(byte kind) {
        Answer answer = new Answer(dispatcher.unanswered(in.id));
        Operation operation = answer.call.operation;
        CopyBack copyBack = answer.call.copyBack;
        try {
            boolean hasRun = kind == Format.RETURN;
            if (kind == Format.THROW) hasRun = readThrown(answer);
            else if (hasRun) answer.result = operation.result.read(in);
            else if (operation.isInheritable) answer.result = Peer.INHERITED;
            else throw new Lost(Lost.Cause.BROKEN);
            answer.hasArguments = hasRun && copyBack != null;
            if (answer.hasArguments) copyBack.readAnswer(in, operation);
        } catch (RuntimeException | LinkageError failure) {
            answer.badValue = BadValue.of(failure);
        }
        return answer;
    }

    /** Returns whether the arguments that are copied back follow. */
    private boolean readThrown(Answer answer) {
        Operation operation = answer.call.operation;
        in.budget.reset(Math.max(sizeLimit, Format.LEAST_THROW_BYTES));
        answer.thrown = new Thrown(in.text(), in.text(), in.text());
        try {
            Throwable copy = operation.exceptions.readAny(in, in.tag());
            if (operation.declares(copy)) answer.copy = (Exception) copy;
        } catch (BadValue cannotBeMade) {
            // The three texts still say what was thrown.
            return false;
        }
        byte tag = in.tag();
        if (tag == Format.INT) answer.rethrownId = in.bits();
        return tag == Format.INT;
    }
}
