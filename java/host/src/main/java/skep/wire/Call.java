package skep.wire;

import java.util.ArrayDeque;

/**
 * One of this side's calls, from when it is sent until it is answered. A thread that only serves the
 * other side waits on a call too, which has no operation and is never answered.
 */
final class Call {
    final Operation operation;
    /** Whether it is made outside any call of the other side's, and so needs a turn. */
    final boolean isOutermost;
    Thread thread;
    long id;
    /** By {@link System#nanoTime}. */
    long began;
    long timeLimit;
    CopyBack copyBack;
    /** The last exception of a method that this thread ran for the other side, and that call's id. */
    Throwable servedFailure;
    long servedFailureId;

    // The dispatcher's lock guards the rest.
    /** Calls of the other side's that this call's thread is to run. */
    ArrayDeque<Request> requests;
    Answer answer;
    boolean isCancelled;
    /** Whether the other side has a call open within this one. */
    boolean hasNested;
    boolean isSleeping;
    volatile boolean isWoken;

    Call(Operation operation, boolean isOutermost) {
        this.operation = operation;
        this.isOutermost = isOutermost;
    }

    /** A call of the other side's. If it cannot run, {@code refusal} says why. */
    static final class Request {
        long id;
        long parentId;
        Object target;
        Operation operation;
        Object[] arguments;
        CopyBack copyBack;
        Thrown refusal;
        long bytes;

        // The dispatcher's lock guards the rest.
        Call parent;
        Thread thread;
        boolean isCancelled;
        long began;
    }

    /** Has a result, unless one of the failures is set. */
    static final class Answer {
        final Call call;
        Object result;
        BadValue badValue;
        /** Whether the arguments that are copied back came with it. */
        boolean hasArguments;
        Thrown thrown;
        /** The exception itself, if the method declares it. */
        Exception copy;
        /** The other side's call in which this side threw the same exception, or 0. */
        long rethrownId;

        Answer(Call call) {
            this.call = call;
        }
    }
}
