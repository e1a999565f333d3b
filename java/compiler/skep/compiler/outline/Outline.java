package skep.compiler.outline;

import com.sun.source.tree.CompilationUnitTree;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import javax.tools.JavaFileObject;

/**
 * Tells the grader what javac makes of some sources. Each answer is JSON, which the types in
 * {@code crates/grade/src/source} read. No code of the sources is run.
 */
public final class Outline {
    private Outline() {}

    /**
     * The first word is the question, and the others are its arguments.
     *
     * <ul>
     *   <li>{@code parse}: what each source declares and names.
     *   <li>{@code course}: the same, with its tests and the names that it leaves to a submission.
     *   <li>{@code repair}: the edits after which the rest of the sources would compile.
     * </ul>
     */
    public static byte[] of(List<JavaFileObject> sources, List<String> words, List<String> options) throws IOException {
        List<String> arguments = words.subList(1, words.size());
        Object answer = switch (words.get(0)) {
            case "parse" -> parse(sources, options);
            case "course" -> Task.reusing(sources, options, javac -> course(javac, arguments));
            case "repair" -> Task.fresh(sources, options, javac -> new Repair(javac, arguments).answer());
            default -> throw new IllegalArgumentException("no such question: " + words.get(0));
        };
        return Json.of(answer).getBytes(StandardCharsets.UTF_8);
    }

    /** Runs in the template. */
    public static void warm(List<JavaFileObject> sample, boolean alsoRepairs) throws IOException {
        for (String question : List.of("parse", "course")) of(sample, List.of(question), List.of());
        if (alsoRepairs && !Boolean.getBoolean("skep.brief")) of(sample, List.of("repair", "t"), List.of());
    }

    private static List<Json> parse(List<JavaFileObject> sources, List<String> options) throws IOException {
        try {
            return Task.reusing(sources, options, javac -> javac.units.stream().map(unit -> Syntax.of(javac, unit)).toList());
        } catch (IllegalStateException | StackOverflowError thrown) {
            if (!(thrown instanceof StackOverflowError || thrown.getCause() instanceof StackOverflowError)) throw thrown;
            if (sources.size() == 1) {
                return List.of(new Json().with("errors", sources.get(0).getName() + ": error: the code is nested too deeply\n"));
            }
            List<Json> outlines = new ArrayList<>();
            for (JavaFileObject source : sources) outlines.addAll(parse(List.of(source), options));
            return outlines;
        }
    }

    private static List<Json> course(Task javac, List<String> settings) throws IOException {
        // Entering adds members that the source does not have, so the syntax is read first.
        List<Json> outlines = javac.units.stream().map(unit -> Syntax.of(javac, unit)).toList();
        javac.enter();
        Inventory inventory = new Inventory(javac, new Conditions(settings));
        Lookup lookup = new Lookup(javac);
        for (int at = 0; at < outlines.size(); at++) {
            CompilationUnitTree unit = javac.units.get(at);
            inventory.describe(unit, outlines.get(at));
            lookup.describe(unit, outlines.get(at));
        }
        return outlines;
    }
}
