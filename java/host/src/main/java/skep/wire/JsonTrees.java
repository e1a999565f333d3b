package skep.wire;

import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;

/** The codec of Jackson's trees. It goes by reflection, since skep does not depend on Jackson. */
final class JsonTrees extends Codec {
    private static final String NODE = "com.fasterxml.jackson.databind.JsonNode";
    private static final String PACKAGE = "com.fasterxml.jackson.databind.node.";

    private final Class<?> declared;
    /** The classes of nodes that are no containers. Each crosses as its number here, and its value. */
    private final List<Leaf> leaves = new ArrayList<>();
    private final Map<Class<?>, Integer> leafNumbers = new HashMap<>();
    private final Class<?> objectNode;
    private final Class<?> arrayNode;
    private final Object factory;
    private final Method newObject;
    private final Method newArray;
    private final Method fields;
    private final Method set;
    private final Method add;

    /** {@code value} and {@code codec} are null for a node that has no value. */
    private record Leaf(Method value, Method make, Codec codec) {}

    private JsonTrees(Class<?> declared, Class<?> node, Types types) throws ReflectiveOperationException {
        this.declared = declared;
        objectNode = load("ObjectNode");
        arrayNode = load("ArrayNode");
        factory = load("JsonNodeFactory").getField("instance").get(null);
        newObject = factory.getClass().getMethod("objectNode");
        newArray = factory.getClass().getMethod("arrayNode");
        fields = node.getMethod("fields");
        set = objectNode.getMethod("replace", String.class, node);
        add = arrayNode.getMethod("add", node);
        addLeaf("TextNode", "textValue", String.class, types);
        addLeaf("IntNode", "intValue", int.class, types);
        addLeaf("LongNode", "longValue", long.class, types);
        addLeaf("ShortNode", "shortValue", short.class, types);
        addLeaf("DoubleNode", "doubleValue", double.class, types);
        addLeaf("FloatNode", "floatValue", float.class, types);
        addLeaf("BooleanNode", "booleanValue", boolean.class, types);
        addLeaf("BigIntegerNode", "bigIntegerValue", BigInteger.class, types);
        addLeaf("DecimalNode", "decimalValue", BigDecimal.class, types);
        addLeaf("BinaryNode", "binaryValue", byte[].class, types);
        for (String name : List.of("NullNode", "MissingNode")) {
            leafNumbers.put(load(name), leaves.size());
            leaves.add(new Leaf(null, load(name).getMethod("getInstance"), null));
        }
    }

    /** Returns null for any other type. */
    static Codec of(Class<?> type, Types types) {
        Class<?> node = root(type);
        try {
            return node == null ? null : new JsonTrees(type, node, types);
        } catch (ReflectiveOperationException failure) {
            throw new IllegalArgumentException(Types.cannotCross(type, "this version of Jackson is unknown"), failure);
        }
    }

    /** {@code JsonNode}, if the type is one. */
    static Class<?> root(Class<?> type) {
        while (type != null && !type.getName().equals(NODE)) type = type.getSuperclass();
        return type;
    }

    @Override
    boolean isAssignable() {
        return true;
    }

    @Override
    void put(Out out, Object node) {
        try {
            writeNode(out, node);
        } catch (ReflectiveOperationException failure) {
            throw new BadValue("a tree cannot be copied", failure);
        }
    }

    @Override
    Object get(In in, byte tag) {
        try {
            Object node = readNode(in, tag);
            if (declared.isInstance(node)) return node;
            throw new BadValue("expected a " + declared.getSimpleName());
        } catch (ReflectiveOperationException failure) {
            throw new BadValue("a tree cannot be copied", failure);
        }
    }

    /** The root stays the caller's own object. The nodes beneath it are replaced. */
    @Override
    Runnable assignment(Object original, Object changed) {
        if (Digest.areSame(this, original, changed)) return null;
        Class<?> type = original.getClass();
        if (type != changed.getClass() || type != objectNode && type != arrayNode) {
            throw new BadValue("a tree came back as another kind of node");
        }
        return () -> {
            try {
                type.getMethod("removeAll").invoke(original);
                type.getMethod(type == objectNode ? "setAll" : "addAll", type).invoke(original, changed);
            } catch (ReflectiveOperationException failure) {
                throw new IllegalStateException(failure);
            }
        };
    }

    private void writeNode(Out out, Object node) throws ReflectiveOperationException {
        List<Object> children = new ArrayList<>();
        if (objectNode.isInstance(node)) {
            ((Iterator<?>) fields.invoke(node)).forEachRemaining(children::add);
            out.enter(Format.MAP, children.size());
            for (Object child : children) {
                out.text((String) ((Map.Entry<?, ?>) child).getKey());
                writeNode(out, ((Map.Entry<?, ?>) child).getValue());
            }
            out.leave();
        } else if (arrayNode.isInstance(node)) {
            ((Iterable<?>) node).forEach(children::add);
            out.enter(Format.LIST, children.size());
            for (Object child : children) writeNode(out, child);
            out.leave();
        } else {
            Integer number = leafNumbers.get(node.getClass());
            if (number == null) throw new BadValue("a " + node.getClass().getName() + " in a tree cannot cross");
            Leaf leaf = leaves.get(number);
            out.prefix(Format.TYPED, number);
            if (leaf.value == null) out.tag(Format.NULL);
            else leaf.codec.put(out, leaf.value.invoke(node));
        }
    }

    private Object readNode(In in, byte tag) throws ReflectiveOperationException {
        if (tag == Format.TYPED) {
            int number = in.count();
            if (number >= leaves.size()) throw new BadValue("expected a node of a tree");
            Leaf leaf = leaves.get(number);
            byte inner = in.prefixedTag();
            if (leaf.value == null) In.expect(inner, Format.NULL, "null");
            else if (inner == Format.NULL) throw new BadValue("expected the value of a node");
            return leaf.value == null ? leaf.make.invoke(null) : leaf.make.invoke(null, leaf.codec.get(in, inner));
        }
        boolean isObject = tag == Format.MAP;
        Object node = (isObject ? newObject : newArray).invoke(factory);
        for (int left = in.enter(tag, isObject ? Format.MAP : Format.LIST); left > 0; left--) {
            if (!isObject) {
                add.invoke(node, readNode(in, in.tag()));
                continue;
            }
            String name = in.text();
            if (name == null) throw new BadValue("expected the name of a field");
            set.invoke(node, name, readNode(in, in.tag()));
        }
        in.leave();
        return node;
    }

    private void addLeaf(String name, String getter, Class<?> value, Types types) throws ReflectiveOperationException {
        Class<?> type = load(name);
        leafNumbers.put(type, leaves.size());
        leaves.add(new Leaf(type.getMethod(getter), type.getMethod("valueOf", value),
                types.exact(GenericType.of(value))));
    }

    private Class<?> load(String name) throws ClassNotFoundException {
        return Class.forName(PACKAGE + name, true, declared.getClassLoader());
    }
}
