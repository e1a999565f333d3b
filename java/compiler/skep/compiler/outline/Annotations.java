package skep.compiler.outline;

import com.sun.tools.javac.code.Attribute;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.MethodSymbol;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** The annotations of a declaration as JUnit finds them: also those that they bear or hold. */
final class Annotations {
    final List<Attribute.Compound> all = new ArrayList<>();

    Annotations(Symbol symbol) {
        Set<Symbol> seen = new HashSet<>();
        for (Attribute.Compound annotation : symbol.getAnnotationMirrors()) add(annotation, seen);
    }

    boolean has(String name) {
        return all.stream().anyMatch(annotation -> name(annotation).equals(name));
    }

    static String name(Attribute.Compound annotation) {
        return annotation.type.tsym.getQualifiedName().toString();
    }

    /** The element as given, or its default, or null. */
    static Attribute element(Attribute.Compound annotation, String name) {
        for (var pair : annotation.values) {
            if (pair.fst.name.contentEquals(name)) return pair.snd;
        }
        for (Symbol member : annotation.type.tsym.getEnclosedElements()) {
            if (member instanceof MethodSymbol method && member.name.contentEquals(name)) return method.getDefaultValue();
        }
        return null;
    }

    /** The items of an element that may be an array, as text. Null stands for one that javac could not work out. */
    static List<String> texts(Attribute.Compound annotation, String name) {
        Attribute element = element(annotation, name);
        List<String> texts = new ArrayList<>();
        if (element == null) return texts;
        for (Attribute item : element instanceof Attribute.Array array ? List.of(array.values) : List.of(element)) {
            if (item instanceof Attribute.Error) texts.add(null);
            else if (item instanceof Attribute.Class type) texts.add(type.classType.tsym.flatName().toString());
            else texts.add(String.valueOf(item.getValue()));
        }
        return texts;
    }

    private void add(Attribute.Compound annotation, Set<Symbol> seen) {
        all.add(annotation);
        if (name(annotation).startsWith("java.") || annotation.type.isErroneous()) return;
        if (element(annotation, "value") instanceof Attribute.Array array) {
            for (Attribute item : array.values) {
                if (item instanceof Attribute.Compound repeated) add(repeated, seen);
            }
        }
        if (!seen.add(annotation.type.tsym)) return;
        for (Attribute.Compound borne : annotation.type.tsym.getAnnotationMirrors()) add(borne, seen);
    }
}
