package skep.wire;

import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/**
 * Brings the changes to one call's arguments back to the caller's own objects.
 *
 * <p>Both sides number the arguments' mutable objects in the order in which they cross. The answer
 * holds the arguments again, and says which object each part was. So a list that the callee sorted
 * still holds the caller's objects, and a bean inside it is changed in place.
 */
final class CopyBack {
    private final List<Object> objects = new ArrayList<>();
    /** An entry is null once its object has come back, so that none can be made to contain itself. */
    private final List<Codec> codecs = new ArrayList<>();
    private final List<Runnable> assignments = new ArrayList<>();
    private Map<Object, Integer> numbers;
    private boolean isAnswering;

    /** Writes the arguments as the call has left them. */
    void writeAnswer(Out out, Operation operation, Object[] arguments) {
        isAnswering = true;
        numbers = new IdentityHashMap<>();
        for (int i = 0; i < objects.size(); i++) numbers.put(objects.get(i), i);
        out.copyBack = this;
        for (int i = 0; i < arguments.length; i++) {
            if (operation.isCopiedBack[i]) operation.parameters[i].write(out, arguments[i]);
        }
        out.copyBack = null;
    }

    /** Reads them, and changes nothing yet. */
    void readAnswer(In in, Operation operation) {
        isAnswering = true;
        in.copyBack = this;
        for (int i = 0; i < operation.parameters.length; i++) {
            if (operation.isCopiedBack[i]) operation.parameters[i].read(in);
        }
        in.copyBack = null;
    }

    /** Changes the caller's objects. Run it on the caller's thread, once the whole answer is good. */
    void apply() {
        try {
            for (Runnable assignment : assignments) assignment.run();
        } catch (RuntimeException refused) {
            throw new BadValue("an argument refused the changes to its copy: " + refused, refused);
        }
    }

    void write(Out out, Codec codec, Object value) {
        if (isAnswering) {
            Integer number = numbers.remove(value);
            if (number != null && codecs.get(number) == codec) out.prefix(Format.ORIGINAL, number);
        }
        codec.put(out, value);
        if (!isAnswering) add(codec, value);
    }

    Object read(In in, Codec codec, byte tag) {
        if (!isAnswering) return add(codec, codec.get(in, tag));
        if (tag != Format.ORIGINAL) return codec.get(in, tag);
        int number = in.count();
        if (number >= codecs.size() || codecs.set(number, null) != codec) {
            throw new BadValue("expected a part of the arguments");
        }
        Object original = objects.get(number);
        Runnable assignment = codec.assignment(original, codec.get(in, in.prefixedTag()));
        if (assignment != null) assignments.add(assignment);
        return original;
    }

    private Object add(Codec codec, Object value) {
        codecs.add(codec);
        objects.add(value);
        return value;
    }
}
