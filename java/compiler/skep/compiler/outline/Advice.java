package skep.compiler.outline;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.ImportTree;
import com.sun.tools.javac.code.Symbol;
import com.sun.tools.javac.code.Symbol.ClassSymbol;
import com.sun.tools.javac.code.Symbol.MethodSymbol;
import com.sun.tools.javac.code.Type;
import com.sun.tools.javac.tree.JCTree;
import com.sun.tools.javac.tree.JCTree.JCFieldAccess;
import com.sun.tools.javac.tree.JCTree.JCIdent;
import com.sun.tools.javac.tree.TreeInfo;
import com.sun.tools.javac.util.JCDiagnostic;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Says in a student's words why a test, which the student cannot see, does not fit their code. */
final class Advice {
    private final Task javac;
    /** The submission's top-level classes. */
    private final List<ClassSymbol> own;

    Advice(Task javac, List<ClassSymbol> own) {
        this.javac = javac;
        this.own = own;
    }

    /** A line, or nothing. */
    String on(CompilationUnitTree unit, JCDiagnostic error) {
        String code = error.getCode().replace("compiler.err.", "");
        JCTree tree = error.getDiagnosticPosition().getTree();
        Object[] arguments = error.getArgs();
        String advice = null;
        if (code.startsWith("cant.resolve") || code.equals("doesnt.exist")) {
            advice = onMissing(unit, tree, code.contains(".args"));
        } else if (code.startsWith("cant.apply.symbol")) {
            advice = onParameters(arguments);
        } else if (code.equals("report.access") || code.startsWith("not.def.public")) {
            advice = "The tests cannot reach " + arguments[0] + ". Make it public.";
        } else if (code.equals("non-static.cant.be.ref")) {
            advice = "The tests use " + arguments[1] + " without an object. Make it static.";
        } else if (code.equals("unreported.exception.need.to.catch.or.throw")) {
            advice = "Your code declares that it throws " + arguments[0] + ", and the tests do not expect that.";
        } else if (code.equals("prob.found.req") || code.equals("illegal.initializer.for.type") || code.equals("void.not.allowed.here")) {
            advice = "A type in your code is not the one that the tests expect. Check the parameters and the return type.";
        }
        return advice == null ? "" : advice + "\n";
    }

    /** The name that the error finds missing, and the submission's that are like it, or null. */
    Json missing(JCDiagnostic error) {
        JCTree tree = error.getDiagnosticPosition().getTree();
        if (!error.getCode().startsWith("compiler.err.cant.resolve") || !(tree instanceof JCIdent || tree instanceof JCFieldAccess)) return null;
        String wanted = Index.name(tree);
        Stream<Symbol> names = own.stream().flatMap(type -> Stream.concat(Stream.of(type), type.getEnclosedElements().stream()));
        if (tree instanceof JCFieldAccess access && access.selected.type != null && access.selected.type.tsym instanceof ClassSymbol type) {
            names = own.contains(type.outermostClass()) ? type.getEnclosedElements().stream() : Stream.empty();
        }
        return new Json().with("name", wanted).with("alike", names.map(it -> it.name.toString()).filter(name -> isAlike(name, wanted)).toList());
    }

    private String onMissing(CompilationUnitTree unit, JCTree tree, boolean isMethod) {
        if (tree instanceof JCIdent word) return isMethod ? null : onMissingClass(packageFor(unit, word.name.toString()), word.name.toString());
        if (!(tree instanceof JCFieldAccess access)) return null;
        Symbol qualifier = TreeInfo.symbol(access.selected);
        if (qualifier instanceof Symbol.PackageSymbol) return onMissingClass(qualifier.toString(), access.name.toString());
        if (access.selected.type == null || !(access.selected.type.tsym instanceof ClassSymbol type) || !own.contains(type.outermostClass())) return null;
        String advice = "Your class " + type.name + " has no " + (isMethod ? "method " : "field or class ") + access.name + ".";
        for (Symbol member : type.getEnclosedElements()) {
            if (isAlike(member.name.toString(), access.name.toString())) return advice + " It has " + member.name + ": check the spelling.";
        }
        return advice;
    }

    /** Where the test looks for a class: by its import, or else beside itself. */
    private static String packageFor(CompilationUnitTree unit, String name) {
        for (ImportTree tree : unit.getImports()) {
            String imported = tree.getQualifiedIdentifier().toString();
            if (imported.endsWith("." + name)) return imported.substring(0, imported.lastIndexOf('.'));
        }
        for (ImportTree tree : unit.getImports()) {
            JCFieldAccess imported = (JCFieldAccess) tree.getQualifiedIdentifier();
            boolean isEmpty = TreeInfo.symbol(imported.selected) instanceof Symbol.PackageSymbol found && found.members().isEmpty();
            if (isEmpty && imported.name.contentEquals("*")) return imported.selected.toString();
        }
        return unit.getPackageName() == null ? "" : unit.getPackageName().toString();
    }

    private String onMissingClass(String wanted, String name) {
        if (!Character.isUpperCase(name.charAt(0))) return null;
        for (ClassSymbol type : own) {
            if (!type.name.contentEquals(name)) continue;
            String found = type.packge().isUnnamed() ? "in no package" : "in the package " + type.packge();
            String remedy = wanted.isEmpty() ? "the tests look for it in none. Remove the line that begins with \"package\"."
                    : "the tests look for it in " + wanted + ". Begin its file with \"package " + wanted + ";\".";
            return "Your class " + name + " is " + found + ", and " + remedy;
        }
        String advice = "Your submission has no class " + name + ".";
        for (ClassSymbol type : own) {
            String file = type.sourcefile.getName();
            if (isAlike(type.name.toString(), name)) return advice + " It has " + type.name + ": check the name of the class and of its file.";
            if (("/" + file).endsWith("/" + name + ".java")) return advice + " The class in " + file + " is called " + type.name + ".";
        }
        return advice;
    }

    /** javac's arguments for these errors have the method's name second. */
    private String onParameters(Object[] arguments) {
        if (arguments.length < 2) return null;
        String name = String.valueOf(arguments[1]);
        for (ClassSymbol type : own) {
            boolean isElsewhere = arguments.length > 5 && arguments[5] instanceof Type owner && owner.tsym != type;
            String wanted = type.name.contentEquals(name) ? "<init>" : name;
            String found = type.getEnclosedElements().stream()
                    .filter(member -> member instanceof MethodSymbol && member.name.contentEquals(wanted))
                    .map(member -> Inventory.signature(javac, (MethodSymbol) member).replace("<init>", name))
                    .collect(Collectors.joining(" and "));
            if (!found.isEmpty() && !isElsewhere) return "Your class " + type.name + " has " + found + ", but the tests call it with other parameters.";
        }
        return null;
    }

    private static boolean sameLetters(String one, String other) {
        return Arrays.equals(one.chars().sorted().toArray(), other.chars().sorted().toArray());
    }

    /** Whether two names differ by their letters' case, or by a slip or two. */
    private static boolean isAlike(String one, String other) {
        if (one.equals(other) || Math.abs(one.length() - other.length()) > 2) return false;
        one = one.toLowerCase(Locale.ROOT);
        other = other.toLowerCase(Locale.ROOT);
        int[] distances = new int[other.length() + 1];
        for (int j = 0; j < distances.length; j++) distances[j] = j;
        for (int i = 1; i <= one.length(); i++) {
            int diagonal = distances[0]++;
            for (int j = 1; j <= other.length(); j++) {
                int replaced = diagonal + (one.charAt(i - 1) == other.charAt(j - 1) ? 0 : 1);
                diagonal = distances[j];
                distances[j] = Math.min(replaced, Math.min(distances[j], distances[j - 1]) + 1);
            }
        }
        return distances[other.length()] <= (other.length() < 5 && !sameLetters(one, other) ? 1 : 2);
    }
}
