package skep.wire;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Modifier;
import java.lang.reflect.Parameter;

/**
 * The constructor by which a plain class is copied, and which field each of its parameters sets.
 *
 * <p>Most classes are compiled without the names of parameters. Those of one type are then taken to
 * be in the order of the fields, until a copy shows otherwise. {@link Beans} checks the result.
 */
final class BeanConstructor {
    /** How many other orders are tried when the constructor refuses one. */
    private static final int MAX_SWAPS = 28;

    private final Field[] fields;
    private Constructor<?> constructor;
    /** For each parameter, the index of its field. It learns nothing from a copy, since plugins share it. */
    private int[] order;

    /** Takes the one that sets the most final fields, and of those the one with the fewest parameters. */
    BeanConstructor(Class<?> type, Field[] fields) {
        this.fields = fields;
        int best = Integer.MIN_VALUE;
        for (Constructor<?> each : type.getDeclaredConstructors()) {
            int[] matched = match(each.getParameters());
            if (matched == null || each.isSynthetic() || !each.trySetAccessible()) continue;
            int score = -matched.length;
            for (int field : matched) score += Modifier.isFinal(fields[field].getModifiers()) ? 1000 : 0;
            if (score <= best) continue;
            best = score;
            constructor = each;
            order = matched;
        }
        if (constructor == null) throw new IllegalArgumentException("none of its constructors takes only its fields");
    }

    boolean[] setsField() {
        boolean[] sets = new boolean[fields.length];
        for (int field : order) sets[field] = true;
        return sets;
    }

    /** {@code values} has one for each field. */
    Object make(Object[] values) throws ReflectiveOperationException {
        try {
            return make(values, order);
        } catch (InvocationTargetException refused) {
            for (int i = 0, swaps = 0; i < order.length; i++) {
                for (int j = 0; j < i && swaps < MAX_SWAPS; j++) {
                    if (fields[order[i]].getType() != fields[order[j]].getType()) continue;
                    int[] swapped = order.clone();
                    swapped[i] = order[j];
                    swapped[j] = order[i];
                    swaps++;
                    try {
                        return make(values, swapped);
                    } catch (InvocationTargetException refusedToo) {
                        // The first refusal is the one to report.
                    }
                }
            }
            throw refused;
        }
    }

    /** If the values land in each other's fields, that shows the right order, and it tries again. */
    private Object make(Object[] values, int[] tried) throws ReflectiveOperationException {
        Object bean = construct(values, tried);
        int[] seen = tried;
        for (int i = 0; i < tried.length; i++) {
            Object given = values[tried[i]];
            if (Beans.isSame(fields[tried[i]].get(bean), given)) continue;
            for (int j = 0; j < tried.length; j++) {
                Field field = fields[tried[j]];
                boolean hasIt = field.getType() == fields[tried[i]].getType() && Beans.isSame(field.get(bean), given);
                if (!hasIt || Beans.isSame(values[tried[j]], given)) continue;
                if (seen == tried) seen = tried.clone();
                swapInto(seen, i, tried[j]);
                break;
            }
        }
        return seen == tried ? bean : construct(values, seen);
    }

    /** By a swap, so that each field stays in the order exactly once. */
    private static void swapInto(int[] order, int place, int field) {
        for (int i = 0; i < order.length; i++) {
            if (order[i] == field) order[i] = order[place];
        }
        order[place] = field;
    }

    private Object construct(Object[] values, int[] tried) throws ReflectiveOperationException {
        Object[] arguments = new Object[tried.length];
        for (int i = 0; i < tried.length; i++) arguments[i] = values[tried[i]];
        return constructor.newInstance(arguments);
    }

    /** For each parameter, the field of its name, or else the next of its type. Returns null if one has none. */
    private int[] match(Parameter[] parameters) {
        int[] matched = new int[parameters.length];
        boolean[] isTaken = new boolean[fields.length];
        for (int i = 0; i < parameters.length; i++) {
            int found = -1;
            for (int field = fields.length - 1; field >= 0; field--) {
                if (isTaken[field] || fields[field].getType() != parameters[i].getType()) continue;
                found = field;
                if (parameters[i].isNamePresent() && fields[field].getName().equals(parameters[i].getName())) break;
            }
            if (found < 0) return null;
            isTaken[found] = true;
            matched[i] = found;
        }
        return matched;
    }
}
