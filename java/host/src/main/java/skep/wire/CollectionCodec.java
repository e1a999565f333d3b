package skep.wire;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.PriorityQueue;
import java.util.SortedSet;
import java.util.Stack;
import java.util.TreeSet;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.function.Supplier;

/** The codec of a list, set or queue. A sorted one stays sorted, if its declared type allows. */
final class CollectionCodec extends Codec {
    /** A declared type arrives as the first of these that it fits. */
    private static final List<Supplier<Collection<Object>>> MAKERS = List.of(ArrayList::new, LinkedHashSet::new,
            TreeSet::new, LinkedList::new, ArrayDeque::new, PriorityQueue::new, Stack::new, CopyOnWriteArrayList::new);

    private final Class<?> declared;
    private final Supplier<Collection<Object>> maker;
    private final Codec member;
    private final Order order;
    private final boolean sendsOrder;

    private CollectionCodec(GenericType type, Supplier<Collection<Object>> maker, Types types) {
        this.maker = maker;
        declared = type.raw();
        member = types.codec(type.argument(0));
        order = new Order(type.argument(0), types);
        sendsOrder = types.side != Types.Side.GUEST_OF_RUST;
    }

    /** Returns null if no usual collection is of this type. */
    static Codec of(GenericType type, Types types) {
        for (Supplier<Collection<Object>> maker : MAKERS) {
            if (type.raw().isInstance(maker.get())) return new CollectionCodec(type, maker, types);
        }
        return null;
    }

    /** Whether each member is the caller's own object, or a copy that equals one. */
    static boolean areSame(Object[] members, Object[] others) {
        if (members.length != others.length) return false;
        for (int i = 0; i < members.length; i++) {
            if (members[i] == others[i]) continue;
            boolean isValue = members[i] != null && Handles.importOf(members[i]) == null
                    && (members[i] instanceof Record || Types.isPlatforms(members[i].getClass()));
            if (!isValue || !members[i].equals(others[i])) return false;
        }
        return true;
    }

    @Override
    String obstacle() {
        return member.obstacle();
    }

    @Override
    boolean isAssignable() {
        return true;
    }

    @Override
    void put(Out out, Object value) {
        Object[] members = ((Collection<?>) value).toArray();
        if (value instanceof SortedSet<?> set) {
            writeOrder(out, Format.SORTED, TreeSet.class, set.comparator());
        } else if (value instanceof PriorityQueue<?> queue) {
            writePriorities(out, members, queue.comparator());
        } else if (value instanceof PriorityBlockingQueue<?> queue) {
            writePriorities(out, members, queue.comparator());
        }
        out.enter(Format.LIST, members.length);
        for (Object each : members) member.write(out, each);
        out.leave();
    }

    @Override
    Object get(In in, byte tag) {
        boolean isSorted = tag == Format.SORTED || tag == Format.PRIORITIZED;
        Comparator<Object> comparator = isSorted ? order.read(in) : null;
        Collection<Object> members = !isSorted ? maker.get()
                : tag == Format.SORTED ? new TreeSet<>(comparator) : new PriorityQueue<>(comparator);
        if (isSorted && !declared.isInstance(members)) throw new BadValue("expected a " + declared.getName());
        // Each addition would copy all of a copy-on-write list.
        Collection<Object> added = members instanceof CopyOnWriteArrayList ? new ArrayList<>() : members;
        int count = in.enter(isSorted ? in.tag() : tag, Format.LIST);
        for (int i = 0; i < count; i++) {
            Object each = member.read(in);
            Order.arrived(comparator, each);
            added.add(each);
        }
        in.leave();
        Order.finish(comparator);
        if (isSorted && members.size() != count) throw new BadValue("the copies of a sorted set's members are equal");
        if (added != members) members.addAll(added);
        return members;
    }

    @Override
    @SuppressWarnings("unchecked")
    Runnable assignment(Object original, Object changed) {
        Object[] members = ((Collection<?>) changed).toArray();
        if (areSame(((Collection<?>) original).toArray(), members)) return null;
        return () -> {
            // A list of fixed size, as from `Arrays.asList`, can be changed in no other way.
            if (original instanceof List<?> list && list.size() == members.length) {
                int[] next = {0};
                ((List<Object>) list).replaceAll(old -> members[next[0]++]);
            } else {
                ((Collection<?>) original).clear();
                ((Collection<Object>) original).addAll(Arrays.asList(members));
            }
        };
    }

    /** A priority queue shows its members in the order of its heap. They cross in the order of polling. */
    @SuppressWarnings("unchecked")
    private void writePriorities(Out out, Object[] members, Comparator<?> comparator) {
        if (!Order.isRemote(comparator)) Arrays.sort(members, (Comparator<Object>) comparator);
        writeOrder(out, Format.PRIORITIZED, PriorityQueue.class, comparator);
    }

    private void writeOrder(Out out, byte tag, Class<?> arriving, Comparator<?> comparator) {
        if (!sendsOrder || !declared.isAssignableFrom(arriving)) return;
        out.tag(tag);
        order.write(out, comparator);
    }
}
