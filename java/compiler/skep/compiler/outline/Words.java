package skep.compiler.outline;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.ExpressionTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.LiteralTree;
import com.sun.source.tree.MemberReferenceTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.TypeParameterTree;
import com.sun.source.tree.VariableTree;
import com.sun.source.util.TreeScanner;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeSet;

/** The names and strings in some trees. */
final class Words extends TreeScanner<Void, Void> {
    /** No path or class has a longer name. */
    private static final int MAX_LITERAL = 1000;

    /** Those that stand alone, or after {@code this} or {@code super}. */
    final Set<String> bare = new TreeSet<>();
    /** Those after a dot. */
    final Set<String> selected = new TreeSet<>();
    final Set<String> declared = new TreeSet<>();
    final Set<String> literals = new TreeSet<>();
    /** Trees that are passed over. */
    final Set<Tree> apart = Collections.newSetFromMap(new IdentityHashMap<>());

    @Override
    public Void scan(Tree tree, Void nothing) {
        return apart.contains(tree) ? null : super.scan(tree, null);
    }

    @Override
    public Void visitIdentifier(IdentifierTree tree, Void nothing) {
        bare.add(tree.getName().toString());
        return null;
    }

    @Override
    public Void visitMemberSelect(MemberSelectTree tree, Void nothing) {
        (isSelf(tree.getExpression()) ? bare : selected).add(tree.getIdentifier().toString());
        return super.visitMemberSelect(tree, null);
    }

    @Override
    public Void visitMemberReference(MemberReferenceTree tree, Void nothing) {
        (isSelf(tree.getQualifierExpression()) ? bare : selected).add(tree.getName().toString());
        return super.visitMemberReference(tree, null);
    }

    @Override
    public Void visitLiteral(LiteralTree tree, Void nothing) {
        if (tree.getValue() instanceof String text && text.length() <= MAX_LITERAL) literals.add(text);
        return null;
    }

    /** {@code Path.of("tests", "data")} names the path that its arguments make together. */
    @Override
    public Void visitMethodInvocation(MethodInvocationTree tree, Void nothing) {
        String method = tree.getMethodSelect() instanceof MemberSelectTree select && select.getExpression() instanceof IdentifierTree type
                ? type.getName() + "." + select.getIdentifier() : "";
        if (method.equals("Path.of") || method.equals("Paths.get")) {
            StringJoiner path = new StringJoiner("/");
            for (ExpressionTree argument : tree.getArguments()) {
                if (!(argument instanceof LiteralTree literal)) break;
                path.add(String.valueOf(literal.getValue()));
            }
            if (path.length() <= MAX_LITERAL) literals.add(path.toString());
        }
        return super.visitMethodInvocation(tree, null);
    }

    @Override
    public Void visitClass(ClassTree tree, Void nothing) {
        declared.add(tree.getSimpleName().toString());
        return super.visitClass(tree, null);
    }

    @Override
    public Void visitMethod(MethodTree tree, Void nothing) {
        declared.add(tree.getName().toString());
        return super.visitMethod(tree, null);
    }

    @Override
    public Void visitVariable(VariableTree tree, Void nothing) {
        declared.add(tree.getName().toString());
        return super.visitVariable(tree, null);
    }

    @Override
    public Void visitTypeParameter(TypeParameterTree tree, Void nothing) {
        declared.add(tree.getName().toString());
        return super.visitTypeParameter(tree, null);
    }

    private static boolean isSelf(ExpressionTree tree) {
        return tree instanceof IdentifierTree word && (word.getName().contentEquals("this") || word.getName().contentEquals("super"));
    }
}
