package skep.compiler.outline;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.tools.javac.code.Attribute;
import com.sun.tools.javac.code.Flags;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.ClassSymbol;
import com.sun.tools.javac.code.Symbol.MethodSymbol;
import com.sun.tools.javac.code.Type;
import com.sun.tools.javac.code.TypeTag;
import com.sun.tools.javac.tree.JCTree;
import com.sun.tools.javac.tree.JCTree.JCClassDecl;
import com.sun.tools.javac.tree.JCTree.JCMethodDecl;
import com.sun.tools.javac.tree.TreeInfo;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * Every test in a course's sources, found without any submission. So the points, and what is
 * hidden, are the same for one that compiles and one that does not.
 */
final class Inventory {
    private static final String TESTABLE = "org.junit.platform.commons.annotation.Testable";
    private static final String JUPITER = "org.junit.jupiter.api.";
    /** They only repeat classes that are run anyway. */
    private static final Set<String> SUITE_RUNNERS = Set.of("org.junit.runners.Suite", "org.junit.experimental.runners.Enclosed",
            "org.junit.experimental.categories.Categories", "org.junit.platform.runner.JUnitPlatform");
    private static final List<String> GRADED_ELEMENTS =
            List.of("max_score", "points", "name", "number", "visibility", "suppress_output", "max_output_length");

    private final Task javac;
    private final Conditions conditions;
    /** Where each method of the sources begins. */
    private final Map<Symbol, Integer> starts = new HashMap<>();
    private final Map<Symbol, JCTree> trees = new HashMap<>();
    /** It is made only if a test has invocations. */
    private Index index;
    /** By the top-level class in whose cell they run. */
    private final Map<Symbol, List<Json>> tests = new HashMap<>();
    private final Set<Symbol> listed = new HashSet<>();

    private enum Kind { NONE, PLATFORM, JUNIT_4, JUNIT_3, TESTNG }

    /** A class whose tests are run, under the name that results give it, and the one that it is nested in. */
    private record Host(ClassSymbol type, String name, Host outer) {}

    Inventory(Task javac, Conditions conditions) {
        this.javac = javac;
        this.conditions = conditions;
        for (CompilationUnitTree unit : javac.units) {
            for (var tree : unit.getTypeDecls()) locate(unit, (JCTree) tree);
        }
        for (CompilationUnitTree unit : javac.units) {
            for (ClassSymbol top : Task.classes(unit)) {
                tests.put(top, new ArrayList<>());
                for (ClassSymbol type : family(top)) {
                    if (isHost(type)) collect(new Host(type, type.flatName().toString(), null), tests.get(top));
                }
            }
        }
    }

    /** Adds the unit's test classes to its outline. */
    void describe(CompilationUnitTree unit, Json outline) {
        List<Json> classes = new ArrayList<>();
        for (ClassSymbol top : Task.classes(unit)) {
            List<String> selected = new ArrayList<>();
            for (ClassSymbol type : family(top)) {
                if (isHost(type) && isSelected(type)) selected.add(type.flatName().toString());
                Host host = new Host(type, type.flatName().toString(), null);
                for (MethodSymbol method : methods(type)) {
                    if (kind(method, type) == Kind.NONE || listed.contains(method)) continue;
                    tests.get(top).add(test(host, method).with("passed_over", whyUnreached(type)));
                }
            }
            if (selected.isEmpty() && tests.get(top).isEmpty()) continue;
            classes.add(new Json().with("name", top.flatName()).with("selected", selected).with("tests", tests.get(top)));
        }
        outline.with("test_classes", classes);
    }

    static boolean isTest(MethodSymbol method) {
        return kind(method, null) != Kind.NONE;
    }

    /** Such as {@code adds(int, String[])}, as the tester spells it too. */
    static String signature(Task javac, MethodSymbol method) {
        var types = method.type.getParameterTypes().stream().map(type -> simpleName(javac.types().erasure(type)));
        return method.name + types.collect(Collectors.joining(", ", "(", ")"));
    }

    private void locate(CompilationUnitTree unit, JCTree tree) {
        if (tree instanceof JCClassDecl type) type.defs.forEach(member -> locate(unit, member));
        if (tree instanceof JCMethodDecl method) starts.put(method.sym, javac.start(unit, tree));
        if (tree instanceof JCMethodDecl || tree instanceof JCClassDecl) trees.put(TreeInfo.symbolFor(tree), tree);
    }

    /** The tests that the class declares or inherits, and those of its {@code @Nested} classes. */
    private void collect(Host host, List<Json> to) {
        Map<String, Kind> seen = new HashMap<>();
        for (ClassSymbol owner : lineage(host.type)) {
            for (MethodSymbol method : methods(owner)) {
                Kind kind = kind(method, host.type);
                var asMember = javac.types().memberType(host.type.type, method).getParameterTypes();
                String key = method.name + "(" + javac.types().erasure(asMember) + ")";
                Kind override = seen.get(key);
                // JUnit 4 runs an overriding method even if that does not repeat the annotation.
                boolean runs = kind != Kind.NONE && (override == null || override == Kind.NONE && kind == Kind.JUNIT_4);
                if (runs) to.add(test(host, method).with("passed_over", whyPassedOver(method, kind, host.type)));
                if (runs || override != null && override != Kind.NONE) listed.add(method);
                if (runs || override == null) seen.put(key, kind);
            }
            for (ClassSymbol inner : nested(owner)) {
                if (isNestedTest(inner) && !isWithin(host, inner)) collect(new Host(inner, host.name + "$" + inner.name, host), to);
            }
        }
    }

    private Json test(Host host, MethodSymbol method) {
        Json test = new Json().with("class", host.type.flatName()).with("shown_class", host.name)
                .with("declared_in", method.owner.flatName()).with("start", starts.get(method))
                .with("method", method.name).with("signature", signature(javac, method));
        List<Attribute.Compound> own = new Annotations(method).all;
        List<Attribute.Compound> deciding = new ArrayList<>(own);
        List<Attribute.Compound> tagging = new ArrayList<>(own);
        for (Host around = host; around != null; around = around.outer) {
            deciding.addAll(new Annotations(around.type).all);
            for (ClassSymbol type : lineage(around.type)) tagging.addAll(new Annotations(type).all);
        }
        for (Attribute.Compound annotation : deciding) {
            test.with("disabled", Conditions.disabled(annotation)).with("unmet", conditions.unmet(annotation));
        }
        Set<String> tags = new TreeSet<>();
        for (Attribute.Compound annotation : tagging) {
            String name = Annotations.name(annotation);
            if (!Set.of(JUPITER + "Tag", "net.jqwik.api.Tag", "org.junit.experimental.categories.Category").contains(name)) continue;
            for (String tag : read(annotation, "value", test)) tags.add(tag.trim());
        }
        Json graded = new Json();
        for (Attribute.Compound annotation : own) {
            if (Annotations.name(annotation).equals(JUPITER + "DisplayName")) {
                Annotations.texts(annotation, "value").forEach(title -> test.with("title", title));
            }
            if (!Annotations.name(annotation).endsWith("GradedTest")) continue;
            if (annotation.type.isErroneous()) test.with("unreadable", "@GradedTest");
            for (String element : GRADED_ELEMENTS) read(annotation, element, test).forEach(value -> graded.with(element, value));
        }
        if (tagging.stream().anyMatch(it -> Invocations.isSource(it.type.tsym.name.toString()))) test.with("counted_by", countedBy(host, method));
        return test.with("tags", tags).with("graded", graded);
    }

    private Set<String> countedBy(Host host, MethodSymbol method) {
        if (!(trees.get(method) instanceof JCMethodDecl test)) return Set.of();
        List<ClassTree> around = new ArrayList<>();
        for (Host each = host; each != null; each = each.outer) {
            for (ClassSymbol type : lineage(each.type)) {
                if (trees.get(type) instanceof ClassTree tree) around.add(tree);
            }
        }
        if (index == null) index = new Index(javac.units);
        return new Invocations(index).deciding(test, around);
    }

    private static List<String> read(Attribute.Compound annotation, String element, Json test) {
        List<String> texts = Annotations.texts(annotation, element);
        if (texts.removeIf(text -> text == null)) test.with("unreadable", "the " + element + " in its @" + annotation.type.tsym.name);
        return texts;
    }

    /** With a null host, JUnit 3's are found by the method's own class. */
    private static Kind kind(MethodSymbol method, ClassSymbol host) {
        Annotations annotations = new Annotations(method);
        if (annotations.has(TESTABLE)) return Kind.PLATFORM;
        if (annotations.has("org.testng.annotations.Test")) return Kind.TESTNG;
        boolean isNamedAsTest = method.name.toString().startsWith("test") && method.type.getParameterTypes().isEmpty();
        if (isNamedAsTest && isTestCase(host == null ? method.enclClass() : host) && returnsNothing(method)) return Kind.JUNIT_3;
        return annotations.has("org.junit.Test") || annotations.has("org.junit.experimental.theories.Theory") ? Kind.JUNIT_4 : Kind.NONE;
    }

    private String whyPassedOver(MethodSymbol method, Kind kind, ClassSymbol host) {
        Annotations annotations = new Annotations(method);
        if (kind == Kind.TESTNG) return "it is written for TestNG";
        if (kind != Kind.PLATFORM) {
            if (!isPublic(host) || isInner(host)) return "JUnit 4 passes over a class that is not public, or is an inner class";
            if (method.owner.isInterface()) return "JUnit 4 passes over the methods of an interface";
            if (kind == Kind.JUNIT_3 && !isPublic(method)) return "JUnit 3 passes over a method that is not public";
            boolean isOfJunit3 = kind == Kind.JUNIT_4 && isTestCase(host) && runner(host) == null;
            return isOfJunit3 ? "in a TestCase, JUnit runs only the methods whose names begin with \"test\"" : null;
        }
        boolean isFactory = annotations.has(JUPITER + "TestFactory");
        if (!isFactory && !annotations.has(JUPITER + "Test") && !annotations.has(JUPITER + "TestTemplate")) return null;
        if ((method.flags() & Flags.PRIVATE) != 0) return "JUnit passes over a private method";
        if (method.isStatic()) return "JUnit passes over a static method";
        if (isFactory == returnsNothing(method)) return "JUnit passes over a method with this return type";
        return null;
    }

    private static String whyUnreached(ClassSymbol type) {
        if ((type.flags() & Flags.PRIVATE) != 0) return "JUnit passes over a private class";
        if (isAbstract(type)) return "its class is abstract, and no class inherits the test without overriding it";
        return isNestedTest(type) ? "the class around it is not run" : "JUnit passes over an inner class without @Nested";
    }

    /** Whether JUnit is to look at it. Other engines and runners may find tests that are not listed here. */
    private boolean isSelected(ClassSymbol type) {
        String runner = runner(type);
        if (runner != null) return !SUITE_RUNNERS.contains(runner);
        for (ClassSymbol owner : lineage(type)) {
            for (Symbol member : owner.getEnclosedElements()) {
                boolean isSuite = member instanceof MethodSymbol && member.name.contentEquals("suite") && member.isStatic();
                if (isSuite || member instanceof MethodSymbol method && kind(method, type) != Kind.NONE) return true;
                if (member instanceof ClassSymbol inner ? isNestedTest(inner) : new Annotations(member).has(TESTABLE)) return true;
            }
        }
        return false;
    }

    private String runner(ClassSymbol type) {
        for (ClassSymbol owner : lineage(type)) {
            for (Attribute.Compound annotation : owner.getAnnotationMirrors()) {
                if (!Annotations.name(annotation).equals("org.junit.runner.RunWith")) continue;
                return String.valueOf(Annotations.texts(annotation, "value").stream().filter(it -> it != null).findFirst().orElse(null));
            }
        }
        return null;
    }

    /** The class, its superclasses and then its interfaces, without the JDK's and JUnit's. */
    private List<ClassSymbol> lineage(ClassSymbol type) {
        Set<ClassSymbol> found = new LinkedHashSet<>();
        for (Type above = type.type; above.hasTag(TypeTag.CLASS) && found.add((ClassSymbol) above.tsym); ) {
            above = ((ClassSymbol) above.tsym).getSuperclass();
        }
        List<ClassSymbol> all = new ArrayList<>(found);
        for (int next = 0; next < all.size(); next++) {
            for (Type above : all.get(next).getInterfaces()) {
                if (above.hasTag(TypeTag.CLASS) && found.add((ClassSymbol) above.tsym)) all.add((ClassSymbol) above.tsym);
            }
        }
        all.removeIf(above -> above.flatName().toString().startsWith("java.") || above.flatName().toString().startsWith("junit.framework."));
        return all;
    }

    private static boolean isTestCase(ClassSymbol type) {
        for (Type above = type.getSuperclass(); above.hasTag(TypeTag.CLASS); above = ((ClassSymbol) above.tsym).getSuperclass()) {
            if (above.tsym.flatName().contentEquals("junit.framework.TestCase")) return true;
        }
        return false;
    }

    private static List<ClassSymbol> family(ClassSymbol top) {
        List<ClassSymbol> all = new ArrayList<>(List.of(top));
        for (int next = 0; next < all.size(); next++) all.addAll(nested(all.get(next)));
        return all;
    }

    private static List<ClassSymbol> nested(ClassSymbol type) {
        return type.getEnclosedElements().stream().filter(ClassSymbol.class::isInstance).map(ClassSymbol.class::cast).toList();
    }

    private static List<MethodSymbol> methods(ClassSymbol type) {
        return type.getEnclosedElements().stream().filter(MethodSymbol.class::isInstance).map(MethodSymbol.class::cast).toList();
    }

    private static boolean isWithin(Host host, ClassSymbol type) {
        return host != null && (host.type == type || isWithin(host.outer, type));
    }

    private static boolean isHost(ClassSymbol type) {
        return !isAbstract(type) && !isInner(type) && (type.flags() & Flags.PRIVATE) == 0;
    }

    private static boolean isNestedTest(ClassSymbol type) {
        if (!isInner(type) || isAbstract(type) || (type.flags() & Flags.PRIVATE) != 0) return false;
        Annotations annotations = new Annotations(type);
        return annotations.has(JUPITER + "Nested") || annotations.has("net.jqwik.api.Group");
    }

    private static boolean isInner(ClassSymbol type) {
        return type.owner instanceof ClassSymbol && !type.isStatic();
    }

    private static boolean isAbstract(ClassSymbol type) {
        return (type.flags() & (Flags.ABSTRACT | Flags.INTERFACE)) != 0;
    }

    private static boolean isPublic(Symbol symbol) {
        return (symbol.flags() & Flags.PUBLIC) != 0;
    }

    private static boolean returnsNothing(MethodSymbol method) {
        return method.getReturnType().hasTag(TypeTag.VOID);
    }

    private static String simpleName(Type type) {
        return type instanceof Type.ArrayType array ? simpleName(array.elemtype) + "[]" : type.tsym.name.toString();
    }
}
