package skep.compiler.outline;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ImportTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.TreeScanner;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.ClassSymbol;
import com.sun.tools.javac.code.Symbol.MethodSymbol;
import com.sun.tools.javac.tree.JCTree;
import com.sun.tools.javac.tree.JCTree.JCClassDecl;
import com.sun.tools.javac.tree.JCTree.JCMethodDecl;
import com.sun.tools.javac.tree.JCTree.JCNewClass;
import com.sun.tools.javac.tree.JCTree.JCVariableDecl;
import com.sun.tools.javac.tree.TreeInfo;
import com.sun.tools.javac.util.JCDiagnostic;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Finds the least that must go for the rest of some sources to compile.
 *
 * <p>A method whose body has an error keeps its declaration, and gets a stub for a body. So JUnit
 * still finds every test, and only those that reach a stub fail. A declaration with an error is
 * removed, and each use of it is then an error too.
 */
final class Repair {
    // Whose each source is. An absent one has empty classes, in place of some that cannot be compiled.
    private static final char OWN = 'o';
    private static final char TEST = 't';
    private static final char ABSENT = 'a';
    /** A test that lost one of these would run, but not as it was written. */
    private static final Set<String> VITAL_FIELDS = Set.of("Rule", "ClassRule", "RegisterExtension", "Parameter", "DataPoint", "DataPoints");

    private final Task javac;
    private final String authors;
    private final List<List<Part>> parts = new ArrayList<>();
    private final Map<Symbol, List<Place>> uses = new HashMap<>();
    private final Map<Symbol, Integer> unitOfClass = new HashMap<>();
    private final List<Json> problems = new ArrayList<>();
    private final Set<Part> removed = new HashSet<>();
    private final Set<Part> stubbed = new HashSet<>();
    /** A removal takes the place of a part's other edits. */
    private final Map<Part, List<Json>> edits = new LinkedHashMap<>();
    private final Deque<Damage> pending = new ArrayDeque<>();

    private record Place(int unit, int position) {}

    /** The error is null where the cause lies elsewhere. */
    private record Damage(Place place, int problem, JCDiagnostic error) {}

    /** The argument has a letter for each source: its author. */
    Repair(Task javac, List<String> arguments) {
        this.javac = javac;
        authors = arguments.get(0);
    }

    Json answer() throws IOException {
        for (CompilationUnitTree unit : javac.units) parts.add(Part.of(javac, unit));
        try {
            javac.task.analyze();
        } catch (IllegalStateException crash) {
            // javac, too, ignores a crash that follows an error. The next round sees the rest.
            if (crash.getCause() instanceof VirtualMachineError || javac.units.stream().allMatch(unit -> javac.errorsIn(unit).isEmpty())) throw crash;
        }
        List<ClassSymbol> own = new ArrayList<>();
        Set<Symbol> submitted = new HashSet<>();
        for (int unit = 0; unit < parts.size(); unit++) {
            List<ClassSymbol> classes = Task.classes(javac.units.get(unit));
            for (ClassSymbol type : classes) unitOfClass.put(type, unit);
            if (authors.charAt(unit) == OWN) own.addAll(classes);
            if (authors.charAt(unit) == OWN || authors.charAt(unit) == ABSENT) submitted.addAll(classes);
        }
        for (int unit = 0; unit < parts.size(); unit++) findUses(unit);
        // A root cause is followed to its end first, so that it is what each test is told.
        for (int unit = 0; unit < parts.size(); unit++) {
            if (authors.charAt(unit) != ABSENT) continue;
            problems.add(new Json().with("unit", unit));
            for (Part part : parts.get(unit)) remove(unit, part, problems.size() - 1);
        }
        spread();
        Advice advice = new Advice(javac, own);
        for (int unit = 0; unit < parts.size(); unit++) {
            if (authors.charAt(unit) != TEST) refuseUsesOfTests(unit);
            for (JCDiagnostic error : javac.errorsIn(javac.units.get(unit))) {
                Place place = new Place(unit, (int) Math.max(error.getPosition(), 0));
                if (authors.charAt(unit) == ABSENT || isExplained(place)) continue;
                Json problem = new Json().with("unit", unit).with("is_import", partAt(place) != null && partAt(place).tree() instanceof ImportTree);
                if (authors.charAt(unit) == OWN) {
                    problem.with("message", javac.quoting(error));
                } else {
                    Involvement involvement = new Involvement(javac, javac.units.get(unit), submitted);
                    problem.with("message", advice.on(javac.units.get(unit), error) + javac.withoutQuoting(error)).with("is_courses", !involvement.inError(error));
                    problem.with("missing", advice.missing(error));
                }
                problems.add(problem);
                pending.add(new Damage(place, problems.size() - 1, error));
                // Only a submission's own errors are all listed, so a test's can be followed at once.
                if (authors.charAt(unit) != OWN) spread();
            }
            spread();
        }
        List<Json> all = new ArrayList<>();
        edits.forEach((part, made) -> all.addAll(isGone(part.parent) ? List.of() : made));
        return new Json().with("problems", problems).with("edits", all);
    }

    private void findUses(int unit) {
        new TreeScanner<Void, Void>() {
            @Override
            public Void scan(Tree tree, Void nothing) {
                Symbol used = tree instanceof JCNewClass made ? made.constructor : tree instanceof JCTree.JCExpression named ? TreeInfo.symbol(named) : null;
                if (used != null && used.baseSymbol() != null) {
                    uses.computeIfAbsent(used.baseSymbol(), symbol -> new ArrayList<>()).add(new Place(unit, ((JCTree) tree).pos));
                }
                return super.scan(tree, null);
            }
        }.scan(javac.units.get(unit), null);
    }

    /** Tests are compiled after the rest, which cannot see them. Here all is read at once. */
    private void refuseUsesOfTests(int unit) {
        unitOfClass.forEach((type, owner) -> {
            for (Place place : authors.charAt(owner) == TEST ? uses.getOrDefault(type, List.of()) : List.<Place>of()) {
                if (place.unit != unit) continue;
                CompilationUnitTree source = javac.units.get(unit);
                String where = source.getSourceFile().getName() + ":" + source.getLineMap().getLineNumber(place.position);
                problems.add(new Json().with("unit", unit).with("message", where + ": error: cannot find symbol\n  symbol: class " + type.name + "\n"));
                pending.add(new Damage(place, problems.size() - 1, null));
            }
        });
    }

    /** Whether an earlier problem has already cost this place its body or its declaration. */
    private boolean isExplained(Place place) {
        Part part = partAt(place);
        return part != null && (isGone(part) || stubbed.contains(part) && isInBody(place, part));
    }

    private void spread() {
        while (!pending.isEmpty()) {
            Damage damage = pending.remove();
            int unit = damage.place.unit;
            Part part = partAt(damage.place);
            if (part == null) {
                for (Part each : parts.get(unit)) remove(unit, each, damage.problem);
            } else if (!isExplained(damage.place) && !patch(part, damage)) {
                boolean goesAlone = part.parent == null || authors.charAt(unit) == TEST && isDispensable(part);
                remove(unit, goesAlone || part.tree() instanceof JCClassDecl ? part : part.parent, damage.problem);
            }
        }
    }

    /** Mends a part without removing it, if that can be done. */
    private boolean patch(Part part, Damage damage) {
        Patches patches = new Patches(javac, javac.units.get(damage.place.unit));
        String code = damage.error == null ? "" : damage.error.getCode();
        Json edit = null;
        if (isInBody(damage.place, part)) {
            edit = patches.stubBody((JCMethodDecl) part.tree(), damage.place.position);
        } else if (code.equals("compiler.err.method.does.not.override.superclass") && part.tree() instanceof JCMethodDecl method) {
            edit = patches.dropOverride(method);
        } else if (code.equals("compiler.err.does.not.override.abstract") && part.tree() instanceof JCClassDecl type
                && damage.error.getArgs()[0] == type.sym) {
            edit = patches.stubAbstractMethods(type);
        }
        if (edit == null) return false;
        edit.with("unit", damage.place.unit).with("problem", damage.problem);
        if (isInBody(damage.place, part)) stubbed.add(part);
        edits.computeIfAbsent(part, key -> new ArrayList<>()).add(edit);
        return true;
    }

    private void remove(int unit, Part part, int problem) {
        if (!removed.add(part)) return;
        Json edit = new Json().with("unit", unit).with("start", part.start).with("end", part.end).with("problem", problem);
        if (part.tree() instanceof JCClassDecl type && type.sym != null && !type.sym.type.isErroneous()) edit.with("class", type.sym.flatName());
        if (part.tree() instanceof JCMethodDecl method && method.sym != null) {
            edit.with("class", method.sym.owner.flatName()).with("signature", Inventory.signature(javac, method.sym));
        }
        edits.put(part, new ArrayList<>(List.of(edit)));
        damageUsers(part, problem);
    }

    private void damageUsers(Part part, int problem) {
        for (Tree tree : part.trees) {
            Symbol symbol = tree instanceof ImportTree ? null : TreeInfo.symbolFor((JCTree) tree);
            for (Place place : uses.getOrDefault(symbol, List.of())) pending.add(new Damage(place, problem, null));
        }
        for (Part member : part.members) damageUsers(member, problem);
    }

    /** Whether a member of a test class matters only to the code that names it, or is a test itself. */
    private boolean isDispensable(Part part) {
        if (part.tree() instanceof JCVariableDecl field) {
            return field.mods.annotations.stream().noneMatch(it -> VITAL_FIELDS.contains(String.valueOf(TreeInfo.name(it.annotationType))));
        }
        if (!(part.tree() instanceof JCMethodDecl tree) || tree.sym == null || tree.sym.isConstructor()) return false;
        if (Inventory.isTest(tree.sym)) return true;
        if (tree.mods.annotations.stream().anyMatch(it -> !it.annotationType.toString().equals("SuppressWarnings"))) return false;
        for (var above : javac.types().closure(tree.sym.owner.type)) {
            if (above.tsym != tree.sym.owner && above.tsym.members().findFirst(tree.name) instanceof MethodSymbol) return false;
        }
        return true;
    }

    private boolean isInBody(Place place, Part part) {
        return part.tree() instanceof JCMethodDecl method && method.body != null && place.position >= method.body.pos;
    }

    private boolean isGone(Part part) {
        return part != null && (removed.contains(part) || isGone(part.parent));
    }

    private Part partAt(Place place) {
        return Part.at(parts.get(place.unit), place.position);
    }
}
