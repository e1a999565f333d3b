package skep.wire;

import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** How a sorted collection's comparator crosses: null, the number of a usual one, or a handle. */
final class Order {
    private static final List<Comparator<?>> USUAL = List.of(Comparator.naturalOrder(), Comparator.reverseOrder(),
            String.CASE_INSENSITIVE_ORDER, String.CASE_INSENSITIVE_ORDER.reversed());

    private final Codec handle;

    Order(GenericType key, Types types) {
        handle = types.exact(GenericType.of(Comparator.class, key));
    }

    void write(Out out, Comparator<?> comparator) {
        int usual = -1;
        for (int i = 0; i < USUAL.size(); i++) {
            if (USUAL.get(i).equals(comparator)) usual = i;
        }
        if (usual >= 0) {
            out.integer(usual);
        } else {
            handle.write(out, comparator instanceof Remote remote ? remote.comparator : comparator);
        }
    }

    /** Returns null for the natural order. Give the result each key with {@link #arrived}, then {@link #finish} it. */
    @SuppressWarnings("unchecked")
    Comparator<Object> read(In in) {
        byte tag = in.tag();
        if (tag != Format.INT) {
            Comparator<Object> comparator = (Comparator<Object>) handle.read(in, tag);
            return tag == Format.SENDERS_HANDLE ? new Remote(comparator, in.peer) : comparator;
        }
        long usual = in.bits();
        if (usual < 0 || usual >= USUAL.size()) throw new BadValue("expected a comparator");
        return (Comparator<Object>) USUAL.get((int) usual);
    }

    static boolean isRemote(Comparator<?> comparator) {
        return comparator instanceof Remote || comparator != null && Handles.isRemote(comparator);
    }

    static void arrived(Comparator<Object> comparator, Object key) {
        if (comparator instanceof Remote remote) remote.ranks.putIfAbsent(key, remote.ranks.size());
    }

    static void finish(Comparator<Object> comparator) {
        if (comparator instanceof Remote remote) remote.isComplete = true;
    }

    /**
     * The other side's comparator. It cannot be called while a message is read, nor once the plugin
     * has ended. At those times, the keys that arrived keep the order in which they did.
     */
    private static final class Remote implements Comparator<Object> {
        final Comparator<Object> comparator;
        final Map<Object, Integer> ranks = new HashMap<>();
        private final Peer peer;
        volatile boolean isComplete;

        Remote(Comparator<Object> comparator, Peer peer) {
            this.comparator = comparator;
            this.peer = peer;
        }

        @Override
        public int compare(Object one, Object other) {
            boolean isRanked = (!isComplete || peer.isLost()) && ranks.containsKey(one) && ranks.containsKey(other);
            return isRanked ? ranks.get(one) - ranks.get(other) : comparator.compare(one, other);
        }
    }
}
