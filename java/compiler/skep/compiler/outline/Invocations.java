package skep.compiler.outline;

import static skep.compiler.outline.Index.name;
import static skep.compiler.outline.Index.qualifier;

import com.sun.source.tree.AnnotationTree;
import com.sun.source.tree.AssignmentTree;
import com.sun.source.tree.BlockTree;
import com.sun.source.tree.CatchTree;
import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompoundAssignmentTree;
import com.sun.source.tree.ConditionalExpressionTree;
import com.sun.source.tree.DoWhileLoopTree;
import com.sun.source.tree.EnhancedForLoopTree;
import com.sun.source.tree.ForLoopTree;
import com.sun.source.tree.IfTree;
import com.sun.source.tree.ImportTree;
import com.sun.source.tree.LambdaExpressionTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.NewArrayTree;
import com.sun.source.tree.NewClassTree;
import com.sun.source.tree.ParameterizedTypeTree;
import com.sun.source.tree.ParenthesizedTree;
import com.sun.source.tree.ReturnTree;
import com.sun.source.tree.SwitchTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.TryTree;
import com.sun.source.tree.TypeCastTree;
import com.sun.source.tree.VariableTree;
import com.sun.source.tree.WhileLoopTree;
import com.sun.source.util.TreeScanner;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;

/**
 * Finds the classes that decide how many invocations a test has. If a submission owes one of them,
 * it could leave out the invocations that it would fail.
 *
 * <p>A list of three of the student's objects has three items whatever they are. So an expression
 * is followed either for its size or for its whole value. What is not known to keep a size is
 * followed for its value.
 */
final class Invocations {
    /** The annotations that give a test its invocations. */
    private static final Set<String> SOURCES =
            Set.of("TestFactory", "MethodSource", "FieldSource", "EnumSource", "ArgumentsSource", "RepeatedTest");
    /** Each makes one item, whatever it is given. */
    private static final Set<String> ITEMS =
            Set.of("dynamicTest", "arguments", "argumentSet", "named", "entry", "Arguments.of", "Named.of");
    /** Each has as many items as it has arguments, unless its one argument is an array. */
    private static final Set<String> LISTS = Set.of("of", "asList");
    /** Each has the size of what it is called on. */
    private static final Set<String> SAME_SIZE = Set.of("map", "mapToObj", "mapToInt", "mapToLong", "mapToDouble", "boxed", "peek",
            "sorted", "toList", "toArray", "iterator", "size", "length", "entrySet", "keySet", "values", "stream", "build", "collect");
    /** Each has the size of its first argument. */
    private static final Set<String> COPIES = Set.of("Arrays.stream", "DynamicTest.stream", "List.copyOf");
    private static final Set<String> ADDS_ONE = Set.of("add", "addFirst", "addLast", "push", "put", "accept");
    private static final Set<String> CHANGES = Set.of("addAll", "putAll", "remove", "removeIf", "removeAll", "retainAll", "clear");

    private final Index index;
    private final Set<String> found = new TreeSet<>();
    private final Set<Step> taken = new HashSet<>();

    private enum For { SIZE, VALUE, CONDITIONS }

    private record Step(Tree tree, For what) {}

    Invocations(Index index) {
        this.index = index;
    }

    /** Whether an annotation may give a test invocations by running code. */
    static boolean isSource(String simpleName) {
        return SOURCES.contains(simpleName) || simpleName.equals("RunWith");
    }

    /** The simple names of those classes. {@code around} are the classes that the method runs in, or inherits from. */
    Set<String> deciding(MethodTree test, List<ClassTree> around) {
        for (AnnotationTree annotation : test.getModifiers().getAnnotations()) source(annotation, test);
        for (ClassTree type : around) {
            for (AnnotationTree annotation : type.getModifiers().getAnnotations()) source(annotation, type);
            for (Tree member : type.getMembers()) {
                boolean isOfJunit4 = member instanceof MethodTree method
                        && method.getModifiers().getAnnotations().stream().anyMatch(it -> name(it.getAnnotationType()).equals("Parameters"));
                if (isOfJunit4) declaration(member, For.SIZE);
            }
        }
        return found;
    }

    private void source(AnnotationTree annotation, Tree annotated) {
        String kind = name(annotation.getAnnotationType());
        Words words = new Words();
        words.scan(annotation.getArguments(), null);
        switch (kind) {
            case "TestFactory" -> declaration(annotated, For.SIZE);
            case "MethodSource", "FieldSource" -> {
                for (String text : words.literals.isEmpty() ? Set.of(name(annotated)) : words.literals) factory(text, annotated);
            }
            case "EnumSource" -> {
                // JUnit fails the test if the enum lacks one of the names.
                if (words.bare.contains("names") && !words.bare.contains("mode")) return;
                found.addAll(words.bare);
                found.addAll(words.selected);
                if (annotated instanceof MethodTree test && !test.getParameters().isEmpty()) value(test.getParameters().get(0).getType());
            }
            case "ArgumentsSource" -> {
                for (Tree method : index.declarations("provideArguments")) {
                    String owner = name(index.parent(method));
                    if (words.bare.contains(owner) || words.selected.contains(owner)) declaration(method, For.SIZE);
                }
            }
            case "RepeatedTest" -> annotation.getArguments().forEach(this::value);
            default -> {
                // One of the course's own may bear any of those.
                for (Tree own : index.declarations(kind)) {
                    if (!(own instanceof ClassTree type) || !taken.add(new Step(own, For.CONDITIONS))) continue;
                    for (AnnotationTree borne : type.getModifiers().getAnnotations()) source(borne, annotated);
                }
            }
        }
    }

    /** Such as {@code cases} or {@code shop.Cases#all(int)}. */
    private void factory(String text, Tree annotated) {
        String[] parts = text.split("\\(", -1)[0].split("#", -1);
        List<Tree> named = index.declarations(parts[parts.length - 1]).stream().filter(it -> it != annotated).toList();
        if (parts.length == 1) {
            index.nearest(named, annotated).forEach(it -> declaration(it, For.SIZE));
            return;
        }
        String owner = parts[0].replaceAll(".*[.$]", "");
        found.add(owner);
        named.stream().filter(it -> name(index.parent(it)).equals(owner)).forEach(it -> declaration(it, For.SIZE));
    }

    private void follow(Tree tree, For what) {
        if (what == For.SIZE) size(tree);
        else value(tree);
    }

    private void size(Tree tree) {
        if (tree == null || !taken.add(new Step(tree, For.SIZE))) return;
        if (tree instanceof ParenthesizedTree it) {
            size(it.getExpression());
        } else if (tree instanceof TypeCastTree it) {
            size(it.getExpression());
        } else if (tree instanceof ConditionalExpressionTree it) {
            value(it.getCondition());
            size(it.getTrueExpression());
            size(it.getFalseExpression());
        } else if (tree instanceof NewArrayTree array) {
            array.getDimensions().forEach(this::value);
            containers(array);
        } else if (tree instanceof NewClassTree made && made.getClassBody() == null && name(raw(made.getIdentifier())).matches("(Array|Linked)List|(Linked)?HashMap")) {
            made.getArguments().forEach(this::size);
        } else if (tree instanceof LambdaExpressionTree lambda) {
            if (lambda.getBody() instanceof BlockTree block) body(block);
            else size(lambda.getBody());
        } else if (tree instanceof MethodInvocationTree call) {
            sizeOfCall(call);
        } else if (name(tree).equals("length") && qualifier(tree) != null) {
            size(qualifier(tree));
        } else if (!name(tree).isEmpty() && !index.resolve(tree).isEmpty()) {
            named(tree, For.SIZE);
        } else {
            value(tree);
        }
    }

    private void sizeOfCall(MethodInvocationTree call) {
        Tree method = call.getMethodSelect();
        Tree receiver = qualifier(method);
        var arguments = call.getArguments();
        if (isItem(call)) return;
        if (!index.resolve(method).isEmpty()) {
            named(method, For.SIZE);
        } else if (name(method).equals("dynamicContainer")) {
            size(arguments.isEmpty() ? null : arguments.get(arguments.size() - 1));
        } else if (COPIES.contains(name(receiver) + "." + name(method))) {
            size(arguments.isEmpty() ? null : arguments.get(0));
        } else if (LISTS.contains(name(method))) {
            value(receiver);
            boolean mayBeArray = arguments.size() == 1 && !(arguments.get(0) instanceof NewClassTree) && !name(receiver).equals("List");
            arguments.forEach(mayBeArray ? this::size : this::containers);
        } else if (SAME_SIZE.contains(name(method)) || ADDS_ONE.contains(name(method))) {
            size(receiver);
            arguments.forEach(this::containers);
        } else if (name(method).equals("flatMap") || name(method).equals("concat")) {
            size(receiver);
            arguments.forEach(this::size);
        } else {
            value(call);
        }
    }

    /** An item counts once, unless it holds tests of its own. */
    private void containers(Tree item) {
        visit(item, tree -> {
            if (tree instanceof MethodInvocationTree call && name(call.getMethodSelect()).equals("dynamicContainer")) size(call);
            for (Tree declared : name(tree).isEmpty() ? List.<Tree>of() : index.resolve(tree)) {
                Tree type = declared instanceof MethodTree method ? method.getReturnType() : declared instanceof VariableTree it ? it.getType() : null;
                if (name(type).matches("Dynamic(Container|Node)")) declaration(declared, For.SIZE);
            }
            return true;
        });
    }

    private void value(Tree within) {
        if (within == null || !taken.add(new Step(within, For.VALUE))) return;
        visit(within, tree -> {
            Tree name = tree instanceof MethodInvocationTree call ? call.getMethodSelect() : tree;
            if (qualifier(name) != null && (name(name).equals("length") || name(name).equals("size"))) {
                size(qualifier(name));
                return false;
            }
            if (name(tree).isEmpty() || tree instanceof VariableTree || tree instanceof MethodTree || tree instanceof ClassTree) return true;
            return !named(tree, For.VALUE);
        });
    }

    /** Returns whether the sources declare it. */
    private boolean named(Tree name, For what) {
        found.add(name(name));
        found.add(name(qualifier(name)));
        List<Tree> declared = index.resolve(name);
        declared.forEach(it -> declaration(it, what));
        if (!declared.isEmpty() || qualifier(name) != null || Character.isUpperCase(name(name).charAt(0)) && !name(name).matches("[A-Z0-9_]+")) {
            return !declared.isEmpty();
        }
        for (ImportTree tree : index.unitAround(name).getImports()) {
            Tree imported = tree.getQualifiedIdentifier();
            if (tree.isStatic() && (name(imported).equals("*") || name(imported).equals(name(name)))) found.add(name(qualifier(imported)));
        }
        return false;
    }

    private void declaration(Tree declared, For what) {
        if (declared instanceof VariableTree variable) {
            if (taken.add(new Step(variable, what))) variable(variable, what);
        } else if (declared instanceof MethodTree method && what == For.SIZE) {
            if (taken.add(new Step(method, what))) body(method.getBody());
        } else if (what == For.VALUE) {
            value(declared);
        }
    }

    private void variable(VariableTree variable, For what) {
        if (what == For.VALUE) value(variable.getType());
        found.add(name(raw(variable.getType())));
        follow(variable.getInitializer(), what);
        Tree owner = index.parent(variable);
        if (owner instanceof EnhancedForLoopTree loop) value(loop.getExpression());
        if (owner instanceof LambdaExpressionTree && index.parent(owner) instanceof MethodInvocationTree call) value(qualifier(call.getMethodSelect()));
        for (Tree use : owner instanceof MethodTree ? index.uses(owner) : List.<Tree>of()) {
            int place = ((MethodTree) owner).getParameters().indexOf(variable);
            MethodInvocationTree call = index.callOf(use);
            if (call == null) value(index.parent(use));
            else if (place >= 0 && place < call.getArguments().size()) follow(call.getArguments().get(place), what);
        }
        for (Tree use : index.uses(variable)) change(variable, use, what);
    }

    /** Follows a use of a variable, if it may change it. */
    private void change(VariableTree variable, Tree use, For what) {
        Tree parent = index.parent(use);
        MethodInvocationTree call = qualifier(parent) == use ? index.callOf(parent) : null;
        if (parent instanceof AssignmentTree assignment && assignment.getVariable() == use) {
            follow(assignment.getExpression(), what);
        } else if (parent instanceof CompoundAssignmentTree assignment && assignment.getVariable() == use) {
            value(assignment.getExpression());
        } else if (call != null && ADDS_ONE.contains(name(parent))) {
            // A set asks its items whether they are equal.
            boolean isSet = name(raw(variable.getType())).endsWith("Set");
            call.getArguments().forEach(what == For.VALUE || isSet ? this::value : this::containers);
        } else if (parent instanceof MethodInvocationTree given && given.getMethodSelect() != use && what == For.SIZE) {
            // A method of the course's may fill it.
            for (Tree filler : index.resolve(given.getMethodSelect())) {
                if (filler instanceof MethodTree method && String.valueOf(method.getReturnType()).equals("void")) conditions(method.getBody());
            }
            return;
        } else if (call != null && CHANGES.contains(name(parent))) {
            call.getArguments().forEach(argument -> follow(argument, name(parent).endsWith("addAll") ? what : For.VALUE));
        } else {
            return;
        }
        conditions(index.memberAround(use));
    }

    private void body(Tree block) {
        conditions(block);
        visit(block, tree -> {
            if (tree instanceof ReturnTree returned) size(returned.getExpression());
            return !(tree instanceof LambdaExpressionTree || tree instanceof ClassTree);
        });
    }

    /** Follows all that decides which statements run, and how often. */
    private void conditions(Tree within) {
        if (within == null || !taken.add(new Step(within, For.CONDITIONS))) return;
        visit(within, tree -> {
            if (tree instanceof IfTree it) value(it.getCondition());
            if (tree instanceof WhileLoopTree it) value(it.getCondition());
            if (tree instanceof DoWhileLoopTree it) value(it.getCondition());
            if (tree instanceof ForLoopTree it) value(it.getCondition());
            if (tree instanceof SwitchTree it) value(it.getExpression());
            if (tree instanceof EnhancedForLoopTree it) size(it.getExpression());
            if (tree instanceof TryTree it && it.getCatches().stream().anyMatch(Invocations::goesOn)) value(it.getBlock());
            if (!(tree instanceof LambdaExpressionTree || tree instanceof ClassTree)) return true;
            if (!(index.parent(tree) instanceof MethodInvocationTree call) || !name(call.getMethodSelect()).startsWith("forEach")) return false;
            size(qualifier(call.getMethodSelect()));
            return true;
        });
    }

    private static boolean goesOn(CatchTree handler) {
        return handler.getBlock().getStatements().stream().noneMatch(it -> it.getKind() == Tree.Kind.THROW);
    }

    /** Goes down as long as {@code enters} says so, but never into a dynamic test, which runs after it is made. */
    private static void visit(Tree within, Predicate<Tree> enters) {
        new TreeScanner<Void, Void>() {
            @Override
            public Void scan(Tree tree, Void nothing) {
                boolean isTest = tree instanceof MethodInvocationTree call && name(call.getMethodSelect()).equals("dynamicTest");
                return tree == null || isTest || !enters.test(tree) ? null : super.scan(tree, null);
            }
        }.scan(within, null);
    }

    private static boolean isItem(MethodInvocationTree call) {
        Tree method = call.getMethodSelect();
        return ITEMS.contains(name(method)) || ITEMS.contains(name(qualifier(method)) + "." + name(method));
    }

    private static Tree raw(Tree type) {
        return type instanceof ParameterizedTypeTree generic ? generic.getType() : type;
    }
}
