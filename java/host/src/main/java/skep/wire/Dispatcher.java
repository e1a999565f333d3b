package skep.wire;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import skep.wire.Call.Answer;
import skep.wire.Call.Request;
import skep.wire.Transport.Lost;

/**
 * Decides which thread reads the next message, and which one gets it.
 *
 * <p>A thread that waits for an answer reads for itself, so that a plain call wakes nobody. While one
 * reads, the others sleep, and it hands them what is theirs. If none reads, though the other side
 * may have something to say, the {@link Watchdog} starts a helper to do so.
 */
final class Dispatcher {
    /** After a call that took longer, another thread is woken to read while the next one runs. */
    private static final long SLOW_NANOS = 100_000;
    private static final int YIELDS_BEFORE_SLEEP = 20;

    final Watchdog watchdog;
    private final Peer peer;
    private final Yielder yielder = new Yielder();
    /** Unfair, so that a busy caller goes on without a switch of threads. */
    private final Semaphore turns = new Semaphore(1);
    private final Workers helpers = new Workers("skep-callback", Integer.MAX_VALUE);
    private final List<Call> unanswered = new ArrayList<>();
    private final List<Call> sleepers = new ArrayList<>();
    /** The other side's calls that have been read and not answered. */
    private final List<Request> open = new ArrayList<>();
    /** The thread that does nothing but serve, if there is one. */
    private Call server;
    private Call reader;
    private long lastId;
    private long readerChanges;
    private int outermostOpen;
    private int cancelled;
    private boolean isConcurrent;
    private boolean areRequestsSlow;
    private boolean isHelperComing;
    private volatile long heldBytes;
    volatile Lost lost;

    Dispatcher(Peer peer) {
        this.peer = peer;
        watchdog = new Watchdog(this, peer);
    }

    /** Called once, before calls overlap. */
    synchronized void configure(int mostCalls, boolean isConcurrent) {
        turns.release(mostCalls - 1);
        this.isConcurrent = isConcurrent;
    }

    /** Waits for the call's turn, and gives it an id. */
    void begin(Call call) throws InterruptedException {
        if (peer.isHost && Thread.interrupted()) throw new InterruptedException();
        if (call.isOutermost && peer.isHost) turns.acquire();
        else if (call.isOutermost) turns.acquireUninterruptibly();
        call.thread = Thread.currentThread();
        if (peer.isHost) call.began = System.nanoTime();
        call.timeLimit = peer.timeLimit();
        synchronized (this) {
            if (lost == null) {
                call.id = ++lastId;
                unanswered.add(call);
                return;
            }
        }
        end(call);
        throw lost;
    }

    /** The call was not sent. */
    synchronized void withdraw(Call call) {
        unanswered.remove(call);
        for (Request request; (request = nextRequest(call)) != null; ) startHelper(request);
    }

    /** A cancelled call keeps its turn until it is answered, since the plugin is still running it. */
    void end(Call call) {
        if (call.isOutermost && !call.isCancelled) turns.release();
    }

    synchronized Call serveOnThisThread() {
        server = new Call(null, false);
        server.thread = Thread.currentThread();
        return server;
    }

    /**
     * Returns the next request for this thread to run, or null once the call is answered or
     * cancelled. For a helper, null means that it is not needed any more.
     */
    Request await(Call call) {
        boolean isHelper = call.operation == null && call != server;
        boolean wasInterrupted = false;
        try {
            for (Object message = null; ; ) {
                boolean isReader;
                synchronized (this) {
                    if (message != null) route(message, call);
                    Request request = nextRequest(call);
                    if (request != null) return start(request, call);
                    if (call.answer != null) return leave(call);
                    if (lost != null) throw lost;
                    if (isHelper && !isHelperNeeded(call, message)) return leave(call);
                    if (peer.isHost && call.operation != null && Thread.currentThread().isInterrupted()) {
                        call.isCancelled = true;
                        cancelled++;
                        return leave(call);
                    }
                    if (call.operation == null || !peer.isHost) wasInterrupted |= Thread.interrupted();
                    if (reader == null) reader = call;
                    isReader = reader == call;
                    setSleeping(call, !isReader);
                }
                message = isReader ? peer.read() : sleep(call);
            }
        } catch (Lost why) {
            throw lose(why);
        } finally {
            if (wasInterrupted && call.operation != null) Thread.currentThread().interrupt();
        }
    }

    /** Called before the answer is sent, after which the other side may send its next call. */
    synchronized void finish(Request request) {
        open.remove(open.lastIndexOf(request));
        if (request.parent != null) {
            request.parent.hasNested = false;
        } else {
            outermostOpen--;
            if (peer.isHost) heldBytes -= request.bytes;
            if (request.began != 0) areRequestsSlow = System.nanoTime() - request.began > SLOW_NANOS;
        }
        if (request.isCancelled) Thread.interrupted();
    }

    /** Interrupts the thread that runs this call of the other side's. */
    synchronized void cancel(long id) {
        for (Request request : open) {
            if (request.id != id) continue;
            request.isCancelled = true;
            if (request.thread != null) request.thread.interrupt();
        }
    }

    /** The call that an answer with this id is for. */
    synchronized Call unanswered(long id) {
        for (int i = unanswered.size() - 1; i >= 0; i--) {
            if (unanswered.get(i).id == id) return unanswered.get(i);
        }
        throw new Lost(Lost.Cause.BROKEN);
    }

    /** The size of the arguments of the other side's outermost calls that are open. */
    long heldBytes() {
        return heldBytes;
    }

    /** Ends the connection, and returns the first reason that was given. */
    synchronized Lost lose(Lost why) {
        if (lost != null) return lost;
        lost = why;
        turns.release();
        while (!sleepers.isEmpty()) wake(sleepers.get(0));
        watchdog.wake();
        return why;
    }

    /** Nanoseconds until the first time limit is reached, if no later call has a shorter one. */
    synchronized long timeLeft(long now) {
        long left = peer.timeLimit();
        for (Call call : unanswered) left = Math.min(left, call.timeLimit - (now - call.began));
        return left;
    }

    /** Starts a helper if nobody has read since the last look. Returns the count to give the next look. */
    synchronized long look(long earlierChanges) {
        boolean isQuiet = readerChanges == earlierChanges;
        if (isQuiet && reader == null && mayHear()) {
            areRequestsSlow = outermostOpen > 0;
            summonReader();
        }
        if (isQuiet) watchdog.isLooking = false;
        return readerChanges;
    }

    private void route(Object message, Call self) {
        if (message instanceof Answer answer) {
            Call call = answer.call;
            if (!unanswered.remove(call)) throw new Lost(Lost.Cause.BROKEN);
            call.answer = answer;
            if (call.isCancelled) cancelled--;
            if (call.isCancelled && call.isOutermost) turns.release();
            wake(call);
            return;
        }
        Request request = (Request) message;
        Call runner = request.parentId == 0 ? admitOutermost(request, self) : admitNested(request);
        open.add(request);
        if (runner == null || runner.isCancelled) {
            startHelper(request);
        } else {
            give(runner, request);
            wake(runner);
        }
    }

    /** It runs on the thread that made the enclosing call. A plugin's thread makes one call at a time. */
    private Call admitNested(Request request) {
        request.parent = unanswered(request.parentId);
        if (request.parent.hasNested && peer.isHost) throw new Lost(Lost.Cause.BROKEN);
        request.parent.hasNested = true;
        return request.parent;
    }

    /** Returns the call whose thread is to run it, or null for a new helper. */
    private Call admitOutermost(Request request, Call self) {
        int most = isConcurrent ? Format.MAX_CONCURRENT_CALLS : Format.MAX_CALLBACKS;
        if (++outermostOpen > most && peer.isHost) throw new Lost(Lost.Cause.BROKEN);
        if (peer.isHost) heldBytes += request.bytes;
        if (server != null && (!isConcurrent || server.isSleeping)) return server;
        // While calls take turns, the services run one at a time, on the caller's thread.
        Call caller = null;
        for (int i = 0; !isConcurrent && i < unanswered.size(); i++) {
            Call call = unanswered.get(i);
            if (!call.isCancelled && (caller == null ? call.isOutermost : call.thread == caller.thread)) caller = call;
        }
        return caller != null ? caller : self.operation == null ? self : null;
    }

    private Request start(Request request, Call call) {
        request.thread = Thread.currentThread();
        if (request.isCancelled) request.thread.interrupt();
        boolean mayOverlap = call.operation == null && (isConcurrent || peer.isHost);
        if (mayOverlap) request.began = System.nanoTime();
        leave(call);
        if (mayOverlap && areRequestsSlow && reader == null) summonReader();
        return request;
    }

    /** The thread stops waiting, and so someone else may have to read. Returns null. */
    private Request leave(Call call) {
        setSleeping(call, false);
        if (reader == call) reader = null;
        if (reader != null) return null;
        readerChanges++;
        if (!sleepers.isEmpty()) {
            reader = sleepers.get(0);
            wake(reader);
        } else if (isUrgent()) {
            summonReader();
        } else if (!watchdog.isLooking && mayHear()) {
            watchdog.isLooking = true;
            watchdog.wake();
        }
        return null;
    }

    /** Once it has handed a message on, the thread that got it is likely to be the next to wait. */
    private boolean isHelperNeeded(Call helper, Object handedOn) {
        return (reader == null || reader == helper) && sleepers.isEmpty() && (handedOn == null || isUrgent());
    }

    private boolean mayHear() {
        return peer.handles.hasExports() || !peer.futures.isEmpty() || cancelled > 0;
    }

    private boolean isUrgent() {
        return cancelled > 0 || peer.futures.areAwaited();
    }

    private void summonReader() {
        if (isHelperComing) return;
        isHelperComing = true;
        startHelper(null);
    }

    private void startHelper(Request first) {
        helpers.execute(() -> {
            Call helper = new Call(null, false);
            helper.thread = Thread.currentThread();
            synchronized (this) {
                if (first == null) isHelperComing = false;
                else give(helper, first);
            }
            peer.serve(helper);
        });
    }

    private static void give(Call call, Request request) {
        if (call.requests == null) call.requests = new ArrayDeque<>(2);
        call.requests.add(request);
    }

    private static Request nextRequest(Call call) {
        return call.requests == null ? null : call.requests.poll();
    }

    private void setSleeping(Call call, boolean isSleeping) {
        if (call.isSleeping == isSleeping) return;
        call.isSleeping = isSleeping;
        if (isSleeping) {
            call.isWoken = false;
            sleepers.add(call);
        } else {
            sleepers.remove(call);
        }
    }

    private void wake(Call call) {
        if (!call.isSleeping) return;
        setSleeping(call, false);
        call.isWoken = true;
        LockSupport.unpark(call.thread);
    }

    /** Returns no message. An answer often comes sooner than a thread can be put to sleep and woken. */
    private Object sleep(Call call) {
        int yields = 0;
        while (yields < YIELDS_BEFORE_SLEEP && !call.isWoken && yielder.tryYield(System.nanoTime())) yields++;
        if (!call.isWoken) LockSupport.park(this);
        return null;
    }
}
