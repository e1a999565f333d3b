package skep.wire;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import skep.wire.FutureCodec.Outcome;

/**
 * The futures that have crossed and are not yet complete. Each has a twin on the other side, and
 * whichever completes first tells the other. The host's have positive numbers, the plugin's negative.
 */
final class Futures {
    /** For what depends on a future, and apart from those, for waiting on a future that cannot tell. */
    private static final int MAX_THREADS = 256;

    private final Peer peer;
    private final Workers completers = new Workers("skep-future", MAX_THREADS);
    private final Workers waiters = new Workers("skep-future-waiter", MAX_THREADS);
    /** One thread is enough, since messages leave one at a time. */
    private final Workers sender = new Workers("skep-future-sender", 1);
    private final Map<Long, Link> links = new HashMap<>();
    private long sent;
    private volatile int linkCount;
    private volatile int awaitedCount;
    private RuntimeException ending;

    private record Link(CompletableFuture<Object> future, FutureCodec codec, boolean isReceived) {}

    Futures(Peer peer) {
        this.peer = peer;
    }

    boolean isEmpty() {
        return linkCount == 0;
    }

    /** Whether a thread here may be waiting for the other side to complete one. */
    boolean areAwaited() {
        return awaitedCount > 0;
    }

    /** Returns its number. */
    @SuppressWarnings("unchecked")
    synchronized long send(Future<?> future, FutureCodec codec) {
        long number = peer.isHost ? ++sent : --sent;
        CompletableFuture<Object> twin =
                future instanceof CompletableFuture<?> own ? (CompletableFuture<Object>) own
                        : new CompletableFuture<>();
        add(number, new Link(twin, codec, false));
        if (twin != future) follow(future, twin);
        return number;
    }

    synchronized void receive(long number, CompletableFuture<Object> future, FutureCodec codec) {
        if (number < 0 != peer.isHost || links.containsKey(number)) throw new BadValue("expected a new future");
        add(number, new Link(future, codec, true));
    }

    /** Reads a {@link Format#COMPLETE}. */
    void readCompletion(In in) {
        Link link;
        synchronized (this) {
            link = links.get(in.id);
        }
        if (link == null) return;
        Outcome read;
        try {
            read = link.codec.readOutcome(in);
        } catch (RuntimeException | LinkageError failure) {
            read = new Outcome(null, peer.explain(null, BadValue.of(failure)));
        }
        Outcome outcome = read;
        if (!in.end() || remove(in.id) == null) return;
        if (link.isReceived || link.codec.isCompletable || outcome.failure() instanceof CancellationException) {
            // What depends on it runs too, and must not hold up the thread that reads.
            completers.execute(() -> outcome.complete(link.future));
        }
    }

    /** Fails each future that the other side was to complete. */
    void end(RuntimeException why) {
        List<Link> left;
        synchronized (this) {
            ending = why;
            left = new ArrayList<>(links.values());
            links.clear();
        }
        for (Link link : left) {
            if (link.isReceived) completers.execute(() -> link.future.completeExceptionally(why));
        }
    }

    private void add(long number, Link link) {
        if (ending != null) throw new Transport.Lost(Transport.Lost.Cause.CLOSED);
        if (peer.isHost && links.size() >= Format.MAX_HANDLES) {
            throw new BadValue(links.size() + " futures are waiting to be completed already");
        }
        links.put(number, link);
        linkCount = links.size();
        if (link.isReceived) awaitedCount++;
        // The thread that completes it must not wait for the other side to read.
        link.future.whenComplete((value, failure) -> {
            if (remove(number) != null) {
                sender.execute(() -> peer.complete(number, link.codec, Outcome.of(link.future)));
            }
        });
    }

    private synchronized Link remove(long number) {
        Link link = links.remove(number);
        linkCount = links.size();
        if (link != null && link.isReceived) awaitedCount--;
        return link;
    }

    /** A plain {@code Future} cannot say when it is done, so a thread waits for it. */
    private void follow(Future<?> future, CompletableFuture<Object> twin) {
        twin.whenComplete((value, failure) -> {
            if (twin.isCancelled()) future.cancel(true);
        });
        waiters.execute(() -> {
            while (!future.isDone() && !twin.isDone() && !peer.isLost()) {
                try {
                    future.get(1, TimeUnit.SECONDS);
                } catch (TimeoutException | ExecutionException | InterruptedException | CancellationException look) {
                    // The loop's condition tells which it was.
                }
            }
            if (future.isDone()) Outcome.of(future).complete(twin);
        });
    }
}
