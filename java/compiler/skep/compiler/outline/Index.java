package skep.compiler.outline;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.MemberReferenceTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import com.sun.source.util.TreeScanner;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/** Where each name in some sources is declared and used. It goes by names, since no types are known without a submission. */
final class Index {
    private final Map<Tree, Tree> parents = new IdentityHashMap<>();
    private final Map<String, List<Tree>> declarations = new HashMap<>();
    private final Map<String, List<Tree>> uses = new HashMap<>();

    Index(List<CompilationUnitTree> units) {
        new TreeScanner<Void, Tree>() {
            @Override
            public Void scan(Tree tree, Tree parent) {
                if (tree == null) return null;
                parents.put(tree, parent);
                boolean declares = tree instanceof ClassTree || tree instanceof MethodTree || tree instanceof VariableTree;
                if (!name(tree).isEmpty()) (declares ? declarations : uses).computeIfAbsent(name(tree), name -> new ArrayList<>()).add(tree);
                return super.scan(tree, tree);
            }
        }.scan(units, null);
    }

    /** The name that a tree declares or ends in, or else nothing. */
    static String name(Tree tree) {
        if (tree instanceof IdentifierTree word) return word.getName().toString();
        if (tree instanceof MemberSelectTree select) return select.getIdentifier().toString();
        if (tree instanceof MemberReferenceTree reference) return reference.getName().toString();
        if (tree instanceof VariableTree variable) return variable.getName().toString();
        if (tree instanceof MethodTree method) return method.getName().toString();
        return tree instanceof ClassTree type ? type.getSimpleName().toString() : "";
    }

    /** What is before the dot, or null. */
    static Tree qualifier(Tree name) {
        if (name instanceof MemberReferenceTree reference) return reference.getQualifierExpression();
        return name instanceof MemberSelectTree select ? select.getExpression() : null;
    }

    Tree parent(Tree tree) {
        return parents.get(tree);
    }

    List<Tree> declarations(String name) {
        return declarations.getOrDefault(name, List.of());
    }

    List<Tree> uses(Tree declaration) {
        return uses.getOrDefault(name(declaration), List.of()).stream().filter(use -> resolve(use).contains(declaration)).toList();
    }

    /** The call whose method this name is, or null. */
    MethodInvocationTree callOf(Tree name) {
        return parent(name) instanceof MethodInvocationTree call && call.getMethodSelect() == name ? call : null;
    }

    /** The declarations that a name may mean. There are none for a member of an object. */
    List<Tree> resolve(Tree name) {
        boolean isMethod = callOf(name) != null || name instanceof MemberReferenceTree;
        List<Tree> named = declarations(name(name)).stream().filter(it -> it instanceof MethodTree == isMethod).toList();
        Tree qualifier = qualifier(name);
        if (qualifier == null || name(qualifier).equals("this")) return nearest(named, name);
        return named.stream().filter(it -> parent(it) instanceof ClassTree owner && name(owner).equals(name(qualifier))).toList();
    }

    /** Those in the innermost scope around a place, or else those that it may inherit or import. */
    List<Tree> nearest(List<Tree> declarations, Tree place) {
        for (Tree around = place; around != null; around = parent(around)) {
            Tree scope = around;
            List<Tree> found = declarations.stream().filter(it -> parent(it) == scope).toList();
            if (!found.isEmpty()) return found;
        }
        return declarations.stream().filter(it -> it instanceof ClassTree || parent(it) instanceof ClassTree).toList();
    }

    /** The method, field or initializer that a tree is in. */
    Tree memberAround(Tree tree) {
        while (parent(tree) != null && !(parent(tree) instanceof ClassTree)) tree = parent(tree);
        return tree;
    }

    CompilationUnitTree unitAround(Tree tree) {
        while (parent(tree) != null) tree = parent(tree);
        return (CompilationUnitTree) tree;
    }
}
