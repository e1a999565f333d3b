package skep.compiler;

import com.sun.tools.javac.code.Flags;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.ClassSymbol;
import com.sun.tools.javac.code.Symbol.MethodSymbol;
import com.sun.tools.javac.code.Symbol.VarSymbol;
import com.sun.tools.javac.code.Type;
import java.util.ArrayList;
import java.util.List;

/**
 * All that later sources can learn of some compiled classes, as text. Where it is the same for two
 * submissions, tests compile to the same classes with both.
 */
final class Declarations {
    private final StringBuilder text = new StringBuilder();
    private final String laterSources;
    /** Private classes that nothing has named so far. */
    private final List<ClassSymbol> unnamed = new ArrayList<>();

    private Declarations(String laterSources) {
        this.laterSources = laterSources;
    }

    static String of(List<ClassSymbol> topLevel, String laterSources) {
        Declarations declarations = new Declarations(laterSources);
        topLevel.forEach(declarations::describe);
        // A signature can hand a private class to code that cannot name it.
        for (int at = 0; at < declarations.unnamed.size(); at++) {
            if (declarations.text.indexOf(declarations.unnamed.get(at).getQualifiedName().toString()) < 0) continue;
            declarations.describe(declarations.unnamed.remove(at));
            at = -1;
        }
        return declarations.text.toString();
    }

    private void describe(ClassSymbol type) {
        line(type, type.flatname, type.getSuperclass(), type.getInterfaces(), type.getPermittedSubclasses());
        for (Symbol member : type.members().getSymbols()) {
            if ((member.flags() & Flags.SYNTHETIC) != 0) continue;
            // One that is out of reach still hides an inherited one of its name.
            boolean isNamed = laterSources.contains(member.name.toString());
            boolean isPrivate = (member.flags() & Flags.PRIVATE) != 0;
            if (member instanceof ClassSymbol inner) {
                if (isNamed || !isPrivate) describe(inner);
                else unnamed.add(inner);
            } else if (member instanceof MethodSymbol method) {
                if (isNamed || !isPrivate || method.isConstructor()) line(method, type.flatname, method.type, method.getThrownTypes(), method.getDefaultValue());
            } else if (member instanceof VarSymbol field && (isNamed || (field.flags() & (Flags.ENUM | Flags.RECORD)) != 0)) {
                line(field, type.flatname, field.type, field.getConstValue() != null, field.getConstValue());
            }
        }
    }

    /** Each part follows its length, so that no constant can pass for further declarations. */
    private void line(Symbol symbol, Object... parts) {
        text.append('\n').append(symbol.kind).append(' ').append(symbol.flags()).append(' ').append(symbol.name);
        part(symbol.getAnnotationMirrors());
        for (Type variable : symbol instanceof VarSymbol ? List.<Type>of() : symbol.type.getTypeArguments()) {
            part(variable);
            part(variable.getUpperBound() instanceof Type.IntersectionClassType bounds ? bounds.getExplicitComponents() : variable.getUpperBound());
        }
        for (Object part : parts) part(part);
    }

    private void part(Object part) {
        String written = String.valueOf(part);
        text.append(' ').append(written.length()).append(':').append(written);
    }
}
