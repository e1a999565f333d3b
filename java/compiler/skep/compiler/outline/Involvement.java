package skep.compiler.outline;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ImportTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.TreeScanner;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.ClassSymbol;
import com.sun.tools.javac.code.Symbol.VarSymbol;
import com.sun.tools.javac.code.Type;
import com.sun.tools.javac.code.TypeTag;
import com.sun.tools.javac.tree.JCTree;
import com.sun.tools.javac.tree.JCTree.JCBlock;
import com.sun.tools.javac.tree.JCTree.JCClassDecl;
import com.sun.tools.javac.tree.JCTree.JCCompilationUnit;
import com.sun.tools.javac.tree.JCTree.JCFieldAccess;
import com.sun.tools.javac.tree.JCTree.JCIdent;
import com.sun.tools.javac.tree.TreeInfo;
import com.sun.tools.javac.util.JCDiagnostic;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Whether a submission has any part in an error in the course's code. If it has none, every
 * submission would get that error, and it is the course's to mend.
 */
final class Involvement {
    private final Task javac;
    private final JCCompilationUnit unit;
    /** The submission's top-level classes. */
    private final Set<Symbol> submitted;

    Involvement(Task javac, CompilationUnitTree unit, Set<Symbol> submitted) {
        this.javac = javac;
        this.unit = (JCCompilationUnit) unit;
        this.submitted = submitted;
    }

    boolean inError(JCDiagnostic error) {
        List<JCTree> path = pathTo((int) error.getPosition());
        if (path.isEmpty() || path.get(0) instanceof ImportTree) return true;
        if (path.stream().anyMatch(tree -> tree instanceof JCClassDecl type && type.sym != null && isInvolved(type.sym.type))) return true;
        if (error.getCode().startsWith("compiler.err.cant.resolve") && error.getDiagnosticPosition().getTree() instanceof JCTree.JCExpression missing) {
            // Whatever the arguments are, no method of that name is there.
            if (missing instanceof JCFieldAccess access && TreeInfo.symbol(access.selected) instanceof ClassSymbol) return mentions(access.selected);
            if (missing instanceof JCIdent word && !Character.isUpperCase(word.name.toString().charAt(0))) return importsFromSubmission();
        }
        // The statement around it, or the whole member if the statement does not stand alone.
        JCTree statement = null;
        JCTree member = path.get(0);
        for (int at = 1; at < path.size(); at++) {
            if (path.get(at - 1) instanceof JCClassDecl && statement == null) member = path.get(at);
            if (path.get(at - 1) instanceof JCBlock && statement == null) statement = path.get(at);
        }
        return mentions(statement == null || dependsOnInference(statement) ? member : statement);
    }

    private List<JCTree> pathTo(int position) {
        List<JCTree> path = new ArrayList<>();
        new TreeScanner<Void, Void>() {
            @Override
            public Void scan(Tree tree, Void nothing) {
                if (tree == null || position < javac.start(unit, tree) || position >= javac.end(unit, tree)) return null;
                path.add((JCTree) tree);
                return super.scan(tree, null);
            }
        }.scan(unit.defs, null);
        return path;
    }

    private boolean importsFromSubmission() {
        return unit.getImports().stream().anyMatch(tree -> tree.isStatic() && isBrokenOrSubmitted(tree));
    }

    private boolean isBrokenOrSubmitted(ImportTree tree) {
        Type owner = ((JCFieldAccess) tree.getQualifiedIdentifier()).selected.type;
        return owner == null || isInvolved(owner);
    }

    /** Whether it has a local variable, whose type or whose being assigned may come from elsewhere. */
    private static boolean dependsOnInference(JCTree statement) {
        return any(statement, tree -> tree instanceof JCIdent word && word.sym instanceof VarSymbol variable && !(variable.owner instanceof ClassSymbol));
    }

    private boolean mentions(JCTree within) {
        return any(within, tree -> {
            if (!(tree instanceof JCIdent || tree instanceof JCFieldAccess)) return false;
            Symbol symbol = TreeInfo.symbol(tree);
            if (symbol == null || tree.type == null || isInvolved(tree.type) || symbol.type != null && isInvolved(symbol.type)) return true;
            // The submission may owe a class that is named like one of the JDK's.
            return tree instanceof JCIdent && symbol instanceof ClassSymbol type && type.packge().fullname.toString().startsWith("java.")
                    && !type.packge().fullname.contentEquals("java.lang") && unit.namedImportScope.findFirst(type.name) == null
                    || tree instanceof JCIdent && symbol.enclClass() != null && submitted.contains(symbol.outermostClass());
        });
    }

    /** Whether it is missing, is the submission's, or is made of or derived from such a type. */
    private boolean isInvolved(Type type) {
        if (type.isErroneous()) return true;
        if (type instanceof Type.ArrayType array) return isInvolved(array.elemtype);
        if (type instanceof Type.WildcardType wildcard) return wildcard.type != null && isInvolved(wildcard.type);
        if (type.hasTag(TypeTag.METHOD) || type.hasTag(TypeTag.FORALL)) {
            return isInvolved(type.getReturnType()) || type.getParameterTypes().stream().anyMatch(this::isInvolved);
        }
        if (!type.hasTag(TypeTag.CLASS)) return false;
        return isDerived((ClassSymbol) type.tsym) || type.getTypeArguments().stream().anyMatch(this::isInvolved);
    }

    private boolean isDerived(ClassSymbol type) {
        if (submitted.contains(type.outermostClass())) return true;
        List<Type> above = new ArrayList<>(type.getInterfaces());
        above.add(type.getSuperclass());
        if (type.type instanceof Type.ClassType declared && declared.all_interfaces_field != null) above.addAll(declared.all_interfaces_field);
        return above.stream().anyMatch(it -> it.isErroneous() || it.hasTag(TypeTag.CLASS) && isDerived((ClassSymbol) it.tsym));
    }

    private static boolean any(JCTree within, Predicate<JCTree> wanted) {
        return Boolean.TRUE.equals(new TreeScanner<Boolean, Void>() {
            @Override
            public Boolean scan(Tree tree, Void nothing) {
                return tree != null && (wanted.test((JCTree) tree) || Boolean.TRUE.equals(super.scan(tree, null)));
            }

            @Override
            public Boolean reduce(Boolean one, Boolean other) {
                return Boolean.TRUE.equals(one) || Boolean.TRUE.equals(other);
            }
        }.scan(within, null));
    }
}
