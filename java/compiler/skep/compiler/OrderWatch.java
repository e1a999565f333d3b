package skep.compiler;

import com.sun.tools.javac.code.Type;
import com.sun.tools.javac.code.Types;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.List;
import com.sun.tools.javac.util.Name;
import com.sun.tools.javac.util.Names;
import com.sun.tools.javac.util.SharedNameTable;
import java.lang.reflect.Field;
import java.util.function.Consumer;

/**
 * Notices when a result depends on the order in which the context first saw two names.
 *
 * <p>Before JDK 21, that is how javac sorts the interfaces of an inferred intersection type. The
 * first of them is the type's erasure, so an earlier job's names could change this job's casts.
 */
final class OrderWatch extends Types {
    static final boolean IS_NEEDED = Runtime.version().feature() < 21;

    boolean hasMattered;

    /** The names that come before this one are in every context, in one order. */
    private final Name lastFixed;

    private final int fixedSign;

    private OrderWatch(Context context) {
        super(context);
        Names names = Names.instance(context);
        lastFixed = names.fromString("<last fixed name>");
        fixedSign = Integer.signum(names.java_lang_Object.compareTo(lastFixed));
    }

    static void register(Context context, Consumer<OrderWatch> made) {
        // A new context would take the table of a closed one, with all its names.
        try {
            Field closedTables = SharedNameTable.class.getDeclaredField("freelist");
            closedTables.setAccessible(true);
            closedTables.set(null, List.nil());
        } catch (ReflectiveOperationException changed) {
            throw new LinkageError("this javac keeps its names in an unknown way", changed);
        }
        context.put(typesKey, (Context.Factory<Types>) c -> {
            OrderWatch watch = new OrderWatch(c);
            made.accept(watch);
            return watch;
        });
    }

    @Override
    public Type lub(Type... types) {
        return watch(super.lub(types));
    }

    @Override
    public Type glb(Type first, Type second) {
        return watch(super.glb(first, second));
    }

    private Type watch(Type result) {
        if (result instanceof Type.IntersectionClassType intersection) {
            Type previous = null;
            for (Type part : intersection.interfaces_field) {
                if (isFixed(part)) continue;
                hasMattered |= previous != null && rank(previous) == rank(part) && !(isConstable(previous) && isConstable(part));
                previous = part;
            }
        }
        return result;
    }

    private boolean isFixed(Type type) {
        return Integer.signum(type.tsym.getQualifiedName().compareTo(lastFixed)) == fixedSign;
    }

    /** Constable and ConstantDesc, which String and the boxes name in the same order. */
    private static boolean isConstable(Type type) {
        return type.tsym.getQualifiedName().toString().startsWith("java.lang.constant.Consta");
    }
}
