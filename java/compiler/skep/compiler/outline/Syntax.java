package skep.compiler.outline;

import com.sun.source.tree.AnnotationTree;
import com.sun.source.tree.BlockTree;
import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ImportTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.ModifiersTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import com.sun.tools.javac.util.JCDiagnostic;
import java.util.ArrayList;
import java.util.List;
import javax.lang.model.element.Modifier;

/** What javac's parser alone says of a source. */
final class Syntax {
    /** As many as javac prints. */
    private static final int MAX_ERRORS = 100;

    private Syntax() {}

    static Json of(Task javac, CompilationUnitTree unit) {
        List<Json> imports = new ArrayList<>();
        List<Json> members = new ArrayList<>();
        for (Part part : Part.of(javac, unit)) {
            if (part.tree() instanceof ImportTree tree) {
                imports.add(span(part).with("name", tree.getQualifiedIdentifier().toString()).with("is_static", tree.isStatic()));
            } else {
                describe(part, null, members);
            }
        }
        StringBuilder errors = new StringBuilder();
        for (JCDiagnostic error : javac.errorsIn(unit).stream().limit(MAX_ERRORS).toList()) errors.append(javac.quoting(error));
        return new Json()
                .with("package", unit.getPackageName())
                .with("body", unit.getPackage() == null ? 0 : Math.max(javac.end(unit, unit.getPackage()), 0))
                .with("imports", imports)
                .with("members", members)
                .with("errors", errors.isEmpty() ? null : errors);
    }

    /** Adds the part, and then its members. */
    private static void describe(Part part, Integer parent, List<Json> to) {
        Words words = new Words();
        for (Part member : part.members) words.apart.addAll(member.trees);
        words.scan(part.trees, null);
        Json json = span(part).with("parent", parent).with("bare", words.bare).with("selected", words.selected).with("literals", words.literals);
        ModifiersTree modifiers = null;
        if (part.tree() instanceof ClassTree type) {
            json.with("kind", "class").with("names", List.of(type.getSimpleName()));
            json.with("is_abstract", type.getKind() == Tree.Kind.INTERFACE || type.getModifiers().getFlags().contains(Modifier.ABSTRACT));
            modifiers = type.getModifiers();
        } else if (part.tree() instanceof MethodTree method) {
            json.with("kind", method.getReturnType() == null ? "initializer" : "method").with("names", List.of(method.getName()));
            modifiers = method.getModifiers();
        } else if (part.tree() instanceof VariableTree field) {
            json.with("kind", "field").with("names", part.trees.stream().map(tree -> ((VariableTree) tree).getName()).toList());
            modifiers = field.getModifiers();
        } else {
            json.with("kind", "initializer").with("is_static", part.tree() instanceof BlockTree block && block.isStatic());
        }
        if (modifiers != null) {
            json.with("is_public", modifiers.getFlags().contains(Modifier.PUBLIC))
                    .with("is_static", modifiers.getFlags().contains(Modifier.STATIC))
                    .with("annotations", modifiers.getAnnotations().stream().map(AnnotationTree::getAnnotationType).map(Tree::toString).toList());
        }
        int own = to.size();
        to.add(json);
        for (Part member : part.members) describe(member, own, to);
    }

    private static Json span(Part part) {
        return new Json().with("start", part.start).with("end", part.end);
    }
}
