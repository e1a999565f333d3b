package skep.wire;

import java.util.Comparator;
import java.util.Hashtable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;

/** The codec of a map. A sorted one stays sorted, if its declared type allows. */
final class MapCodec extends Codec {
    /** A declared type arrives as the first of these that it fits. */
    private static final List<Supplier<Map<Object, Object>>> MAKERS =
            List.of(LinkedHashMap::new, TreeMap::new, ConcurrentHashMap::new, Hashtable::new);
    /** A count is only a claim, so no more room than this is set aside for it. */
    private static final int MOST_PRESIZED = 64;

    private final Supplier<Map<Object, Object>> maker;
    private final Codec key;
    private final Codec value;
    /** Null if the order of a sorted map does not cross. */
    private final Order order;

    private MapCodec(GenericType type, Supplier<Map<Object, Object>> maker, Types types) {
        this.maker = maker;
        key = types.codec(type.argument(0));
        value = types.codec(type.argument(1));
        boolean sorts = types.side != Types.Side.GUEST_OF_RUST && type.raw().isAssignableFrom(TreeMap.class);
        order = sorts ? new Order(type.argument(0), types) : null;
    }

    /** Returns null if no usual map is of this type. */
    static Codec of(GenericType type, Types types) {
        for (Supplier<Map<Object, Object>> maker : MAKERS) {
            if (type.raw().isInstance(maker.get())) return new MapCodec(type, maker, types);
        }
        return null;
    }

    @Override
    String obstacle() {
        return obstacle(key, value);
    }

    @Override
    boolean isAssignable() {
        return true;
    }

    @Override
    void put(Out out, Object map) {
        if (order != null && map instanceof SortedMap<?, ?> sorted) {
            out.tag(Format.SORTED);
            order.write(out, sorted.comparator());
        }
        Object[] entries = ((Map<?, ?>) map).entrySet().toArray();
        out.enter(Format.MAP, entries.length);
        for (Object each : entries) {
            Map.Entry<?, ?> entry = (Map.Entry<?, ?>) each;
            key.write(out, entry.getKey());
            value.write(out, entry.getValue());
        }
        out.leave();
    }

    @Override
    Object get(In in, byte tag) {
        boolean isSorted = tag == Format.SORTED && order != null;
        Comparator<Object> comparator = isSorted ? order.read(in) : null;
        int count = in.enter(isSorted ? in.tag() : tag, Format.MAP);
        Map<Object, Object> map = isSorted ? new TreeMap<>(comparator)
                : maker == MAKERS.get(0) ? new LinkedHashMap<>(Math.min(count, MOST_PRESIZED) * 4 / 3 + 1)
                        : maker.get();
        for (int i = 0; i < count; i++) {
            in.budget.enterKey();
            Object each = key.read(in);
            in.budget.leaveKey();
            Order.arrived(comparator, each);
            map.put(each, value.read(in));
        }
        in.leave();
        Order.finish(comparator);
        if (map.size() != count) throw new BadValue("the copies of a map's keys are equal, so entries would be lost");
        return map;
    }

    @Override
    @SuppressWarnings("unchecked")
    Runnable assignment(Object original, Object changed) {
        Map<Object, Object> own = (Map<Object, Object>) original;
        Map<?, ?> copy = (Map<?, ?>) changed;
        Object[] keys = copy.keySet().toArray();
        Object[] values = copy.values().toArray();
        boolean hasSameKeys = CollectionCodec.areSame(own.keySet().toArray(), keys);
        if (hasSameKeys && CollectionCodec.areSame(own.values().toArray(), values)) return null;
        return () -> {
            if (!hasSameKeys) own.clear();
            for (int i = 0; i < keys.length; i++) own.put(keys[i], values[i]);
        };
    }
}
