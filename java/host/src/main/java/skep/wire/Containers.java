package skep.wire;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** The codecs of arrays and optionals, and the way to those of collections and maps. */
final class Containers {
    private Containers() {}

    /** Returns null for any other type. */
    static Codec of(GenericType type, Types types) {
        Class<?> raw = type.raw();
        if (raw.isArray()) return new ArrayCodec(raw.getComponentType(), types.codec(type.argument(0)));
        if (raw == Optional.class) return new OptionalCodec(types.codec(type.argument(0)));
        if (Collection.class.isAssignableFrom(raw)) return CollectionCodec.of(type, types);
        return Map.class.isAssignableFrom(raw) ? MapCodec.of(type, types) : null;
    }

    private static final class ArrayCodec extends Codec {
        private final Class<?> component;
        private final Codec element;
        private Primitive bulk;

        ArrayCodec(Class<?> component, Codec element) {
            this.component = component;
            this.element = element;
            for (Primitive primitive : Primitive.values()) {
                if (primitive.type == component) bulk = primitive;
            }
        }

        @Override
        String obstacle() {
            return element.obstacle();
        }

        @Override
        boolean isAssignable() {
            return true;
        }

        @Override
        void put(Out out, Object array) {
            int length = Array.getLength(array);
            if (bulk != null) {
                out.array(bulk.tag(), bulk, array, length);
                return;
            }
            out.enter(Format.LIST, length);
            for (int i = 0; i < length; i++) {
                element.write(out, array instanceof Object[] objects ? objects[i] : Array.get(array, i));
            }
            out.leave();
        }

        @Override
        Object get(In in, byte tag) {
            if (bulk != null && tag == bulk.tag()) return in.array(bulk);
            List<Object> elements = new ArrayList<>();
            for (int left = in.enter(tag, Format.LIST); left > 0; left--) elements.add(element.read(in));
            in.leave();
            Object array = Array.newInstance(component, elements.size());
            if (array instanceof Object[] objects) return elements.toArray(objects);
            for (int i = 0; i < elements.size(); i++) Array.set(array, i, elements.get(i));
            return array;
        }

        @Override
        Runnable assignment(Object original, Object changed) {
            int length = Array.getLength(original);
            if (Array.getLength(changed) != length) throw new BadValue("an array came back with another length");
            boolean isSame = original instanceof Object[] objects
                    ? CollectionCodec.areSame(objects, (Object[]) changed) : Objects.deepEquals(original, changed);
            return isSame ? null : () -> System.arraycopy(changed, 0, original, 0, length);
        }
    }

    /** Its content, or null. */
    private static final class OptionalCodec extends Codec {
        private final Codec content;

        OptionalCodec(Codec content) {
            this.content = content;
        }

        @Override
        String obstacle() {
            return content instanceof OptionalCodec ? "an Optional of an Optional cannot cross" : content.obstacle();
        }

        @Override
        boolean canChange() {
            return content.canChange();
        }

        @Override
        void put(Out out, Object value) {
            out.budget.enter();
            content.write(out, ((Optional<?>) value).orElse(null));
            out.budget.leave();
        }

        @Override
        Object get(In in, byte tag) {
            // It has no tag of its own, and one may hold another as an `Object`.
            if (tag == Format.TYPED) in.budget.spend(Format.VALUE_BYTES);
            in.budget.enter();
            Object value = content.read(in, tag);
            in.budget.leave();
            return Optional.of(value);
        }

        @Override
        Object absent() {
            return Optional.empty();
        }
    }
}
