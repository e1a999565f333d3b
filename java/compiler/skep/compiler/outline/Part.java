package skep.compiler.outline;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ImportTree;
import com.sun.source.tree.Tree;
import com.sun.tools.javac.code.Flags;
import com.sun.tools.javac.tree.JCTree.JCVariableDecl;
import java.util.ArrayList;
import java.util.List;

/** A piece of a source that can be cut out whole: an import, a class, or a member of one. */
final class Part {
    /** Null for an import or a top-level class. */
    final Part parent;
    /** There are several for {@code int a, b;}. */
    final List<Tree> trees = new ArrayList<>();
    final List<Part> members = new ArrayList<>();
    final int start;
    int end;

    private Part(Part parent, int start) {
        this.parent = parent;
        this.start = start;
    }

    /** The imports and the top-level classes. The unit must not have been entered yet. */
    static List<Part> of(Task javac, CompilationUnitTree unit) {
        List<Part> parts = new ArrayList<>();
        for (ImportTree tree : unit.getImports()) add(javac, unit, tree, null, parts);
        for (Tree tree : unit.getTypeDecls()) {
            if (tree instanceof ClassTree) add(javac, unit, tree, null, parts);
        }
        return parts;
    }

    /** The innermost of these parts and their members that holds the position, or null. */
    static Part at(List<Part> parts, int position) {
        for (int low = 0, high = parts.size(); low < high; ) {
            int middle = (low + high) >>> 1;
            Part part = parts.get(middle);
            if (position < part.start) {
                high = middle;
            } else if (position >= part.end) {
                low = middle + 1;
            } else {
                Part inner = at(part.members, position);
                return inner == null ? part : inner;
            }
        }
        return null;
    }

    Tree tree() {
        return trees.get(0);
    }

    private static void add(Task javac, CompilationUnitTree unit, Tree tree, Part parent, List<Part> parts) {
        Part part = new Part(parent, Math.max(javac.start(unit, tree), 0));
        if (!parts.isEmpty() && parts.get(parts.size() - 1).start == part.start) part = parts.remove(parts.size() - 1);
        parts.add(part);
        part.trees.add(tree);
        part.end = Math.max(javac.end(unit, tree), part.start);
        if (!(tree instanceof ClassTree type)) return;
        for (Tree member : type.getMembers()) {
            if (!isOfHeader(type, member) && javac.end(unit, member) > 0) add(javac, unit, member, part, part.members);
        }
        // A class that is only implied by its file has no end of its own.
        for (Part member : part.members) part.end = Math.max(part.end, member.end);
    }

    /** An enum's constants and a record's components cannot go without their class. */
    private static boolean isOfHeader(ClassTree type, Tree member) {
        if (!(member instanceof JCVariableDecl field)) return false;
        return (field.mods.flags & Flags.ENUM) != 0 || type.getKind() == Tree.Kind.RECORD && (field.mods.flags & Flags.STATIC) == 0;
    }
}
