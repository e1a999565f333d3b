package skep.compiler.outline;

import com.sun.source.tree.AnnotationTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.ImportTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.util.TreeScanner;
import com.sun.tools.javac.code.Scope;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.ClassSymbol;
import com.sun.tools.javac.tree.JCTree.JCCompilationUnit;
import com.sun.tools.javac.tree.JCTree.JCIdent;
import com.sun.tools.javac.util.Name;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import javax.lang.model.element.PackageElement;
import javax.lang.model.util.Elements;

/** What the names in a course's sources mean while there is no submission. */
final class Lookup {
    private static final Pattern PACKAGE = Pattern.compile("[a-z][a-z0-9_]*+(?:\\.[a-z][a-z0-9_]*+)*+");

    private final Elements elements;
    private final Words words = new Words();

    Lookup(Task javac) {
        elements = javac.task.getElements();
        for (CompilationUnitTree unit : javac.units) words.scan(unit.getTypeDecls(), null);
    }

    /**
     * Adds to the unit's outline the classes and packages that it names and nobody has, and the
     * classes that it imports with a star, which a class in its own package would hide.
     */
    void describe(CompilationUnitTree unit, Json outline) {
        Names names = new Names((JCCompilationUnit) unit);
        for (ImportTree tree : unit.getImports()) {
            if (!(tree.getQualifiedIdentifier() instanceof MemberSelectTree name)) continue;
            String owner = name.getExpression().toString();
            if (tree.isStatic()) names.need(owner);
            else if (!name.getIdentifier().contentEquals("*")) names.need(name.toString());
            else if (!isPackage(unit, owner) && !isClass(unit, owner)) names.missing.add(owner + ".*");
        }
        names.scan(unit.getTypeDecls(), null);
        List<Json> starred = new ArrayList<>();
        names.starred.forEach((name, type) -> starred.add(new Json().with("name", type.getQualifiedName()).with("is_certain", names.certain.contains(name))));
        outline.with("missing", names.missing).with("starred", starred);
    }

    private boolean isClass(CompilationUnitTree unit, String name) {
        return elements.getTypeElement(((JCCompilationUnit) unit).modle, name) != null;
    }

    private boolean isPackage(CompilationUnitTree unit, String name) {
        PackageElement found = elements.getPackageElement(((JCCompilationUnit) unit).modle, name);
        return found instanceof Symbol symbol && !symbol.members().isEmpty();
    }

    private final class Names extends TreeScanner<Void, Void> {
        final Set<String> missing = new TreeSet<>();
        final Map<String, ClassSymbol> starred = new TreeMap<>();
        /** Used as an annotation or for a static member that it has, so no class of a student's is meant. */
        final Set<String> certain = new HashSet<>();
        private final Set<Name> seen = new HashSet<>();
        private final JCCompilationUnit unit;

        Names(JCCompilationUnit unit) {
            this.unit = unit;
        }

        void need(String name) {
            if (!isClass(unit, name)) missing.add(name);
        }

        @Override
        public Void visitIdentifier(IdentifierTree tree, Void nothing) {
            Name name = ((JCIdent) tree).name;
            String text = name.toString();
            if (!seen.add(name) || text.isEmpty() || !Character.isUpperCase(text.charAt(0)) || find(unit.namedImportScope, name) != null) return null;
            Symbol found = find(unit.starImportScope, name);
            if (found instanceof ClassSymbol type) starred.put(text, type);
            // A name with an underscore is a constant that is inherited, or is an enum's in a switch.
            boolean isKnown = found != null || words.declared.contains(text) || find(unit.packge.members(), name) != null;
            if (!isKnown && !text.contains("_")) missing.add(text);
            return null;
        }

        @Override
        public Void visitAnnotation(AnnotationTree tree, Void nothing) {
            certain.add(tree.getAnnotationType().toString());
            return super.visitAnnotation(tree, null);
        }

        @Override
        public Void visitMemberSelect(MemberSelectTree tree, Void nothing) {
            super.visitMemberSelect(tree, null);
            String member = tree.getIdentifier().toString();
            if (tree.getExpression() instanceof JCIdent word && starred.get(word.name.toString()) != null) {
                Symbol found = find(starred.get(word.name.toString()).members(), (Name) tree.getIdentifier());
                if (found != null && found.isStatic() && !(found instanceof ClassSymbol)) certain.add(word.name.toString());
            }
            if (!member.isEmpty() && Character.isUpperCase(member.charAt(0))) {
                String owner = tree.getExpression().toString();
                if (PACKAGE.matcher(owner).matches() && !isVariable(owner.split("\\.")[0])) need(owner + "." + member);
            }
            return null;
        }

        private boolean isVariable(String name) {
            return name.equals("this") || name.equals("super") || words.declared.contains(name);
        }
    }

    private static Symbol find(Scope scope, Name name) {
        return scope.findFirst(name);
    }
}
