package skep.compiler.outline;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.tools.javac.code.Flags;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.MethodSymbol;
import com.sun.tools.javac.code.Type;
import com.sun.tools.javac.tree.JCTree.JCAnnotation;
import com.sun.tools.javac.tree.JCTree.JCClassDecl;
import com.sun.tools.javac.tree.JCTree.JCExpressionStatement;
import com.sun.tools.javac.tree.JCTree.JCMethodDecl;
import com.sun.tools.javac.tree.JCTree.JCMethodInvocation;
import com.sun.tools.javac.tree.JCTree.JCStatement;
import com.sun.tools.javac.tree.TreeInfo;
import java.util.HashSet;
import java.util.Set;
import java.util.StringJoiner;

/** Edits that get a declaration past its error. Each is null if it cannot be made. */
final class Patches {
    /** The grader puts the number of the problem in place of the hash sign. */
    private static final String STUB = " throw skep.tester.Stubs.reach(#); }";

    private final Task javac;
    private final CompilationUnitTree unit;

    Patches(Task javac, CompilationUnitTree unit) {
        this.javac = javac;
        this.unit = unit;
    }

    Json stubBody(JCMethodDecl method, int error) {
        int start = method.body.pos + 1;
        // A constructor must still begin by calling another.
        if (!method.body.stats.isEmpty() && callsConstructor(method.body.stats.head)) {
            start = Math.max(start, javac.end(unit, method.body.stats.head));
        }
        boolean isStub = method.body.toString().contains("skep.tester.Stubs");
        return error < start || isStub ? null : edit(start, javac.end(unit, method.body), STUB);
    }

    /** The method stays, under the name and the parameters that its author gave it. */
    Json dropOverride(JCMethodDecl method) {
        for (JCAnnotation annotation : method.mods.annotations) {
            if (annotation.annotationType.toString().endsWith("Override")) return edit(javac.start(unit, annotation), javac.end(unit, annotation), "");
        }
        return null;
    }

    /** Adds the methods that the class should have implemented. */
    Json stubAbstractMethods(JCClassDecl type) {
        StringBuilder added = new StringBuilder();
        Set<String> seen = new HashSet<>();
        for (Type above : javac.types().closure(type.sym.type)) {
            for (Symbol member : above.tsym.getEnclosedElements()) {
                if (!(member instanceof MethodSymbol method) || !isAbstract(method) || isImplemented(method, type)) continue;
                Type asMember = javac.types().memberType(type.sym.type, method);
                // The erasure overrides a generic method too.
                Type signature = asMember.getTypeArguments().isEmpty() ? asMember : javac.types().erasure(asMember);
                StringJoiner parameters = new StringJoiner(", ", method.name + "(", ")");
                for (Type parameter : signature.getParameterTypes()) parameters.add(parameter + " p" + parameters.length());
                if (!seen.add(parameters.toString())) continue;
                added.append("; public ").append(signature.getReturnType()).append(' ').append(parameters).append(" {").append(STUB);
            }
        }
        int end = javac.end(unit, type) - 1;
        return added.isEmpty() || end < 0 ? null : edit(end, end, added.toString());
    }

    private boolean isImplemented(MethodSymbol method, JCClassDecl type) {
        MethodSymbol found = method.implementation(type.sym, javac.types(), true);
        if (found != null && !isAbstract(found)) return true;
        return javac.types().interfaceCandidates(type.sym.type, method).stream().anyMatch(MethodSymbol::isDefault);
    }

    private static boolean isAbstract(MethodSymbol method) {
        return (method.flags() & (Flags.ABSTRACT | Flags.DEFAULT)) == Flags.ABSTRACT;
    }

    private static boolean callsConstructor(JCStatement statement) {
        if (!(statement instanceof JCExpressionStatement expression && expression.expr instanceof JCMethodInvocation call)) return false;
        String name = String.valueOf(TreeInfo.name(call.meth));
        return name.equals("this") || name.equals("super");
    }

    private static Json edit(int start, int end, String text) {
        return new Json().with("start", start).with("end", end).with("text", text);
    }
}
