package skep.compiler.outline;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.SourcePositions;
import com.sun.source.util.Trees;
import com.sun.tools.javac.api.ClientCodeWrapper;
import com.sun.tools.javac.api.JavacTaskImpl;
import com.sun.tools.javac.api.JavacTaskPool;
import com.sun.tools.javac.api.JavacTool;
import com.sun.tools.javac.code.Symbol.ClassSymbol;
import com.sun.tools.javac.code.Symbol.PackageSymbol;
import com.sun.tools.javac.code.Types;
import com.sun.tools.javac.tree.JCTree.JCClassDecl;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.JCDiagnostic;
import com.sun.tools.javac.util.Log;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticListener;
import javax.tools.JavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;

/** One task of javac's over some sources, which have been parsed. */
final class Task {
    /** It keeps the libraries open. */
    private static final StandardJavaFileManager FILES = files();
    private static final List<String> OPTIONS =
            List.of("-proc:none", "-nowarn", "-Xmaxerrs", "100000", "-XDshould-stop.ifError=FLOW");

    /** A context keeps each name that it has seen. This bounds them. */
    private static final long MAX_CHARACTERS_PER_POOL = 4 << 20;

    /** A context that keeps the platform's classes from one task to the next. */
    private static JavacTaskPool pool = new JavacTaskPool(1);
    private static long charactersSeen;

    final JavacTaskImpl task;
    final List<CompilationUnitTree> units = new ArrayList<>();
    private final Context context;
    private final SourcePositions positions;
    private final Errors errors;

    interface Work<T> {
        T on(Task javac) throws IOException;
    }

    /** By the name of their source. */
    private static final class Errors implements DiagnosticListener<JavaFileObject> {
        final Map<String, List<JCDiagnostic>> bySource = new HashMap<>();

        @Override
        public void report(Diagnostic<? extends JavaFileObject> found) {
            if (found.getKind() != Diagnostic.Kind.ERROR || found.getSource() == null) return;
            JCDiagnostic error = found instanceof ClientCodeWrapper.DiagnosticSourceUnwrapper wrapped ? wrapped.d : (JCDiagnostic) found;
            bySource.computeIfAbsent(found.getSource().getName(), name -> new ArrayList<>()).add(error);
        }
    }

    private Task(JavacTask task, Errors errors) throws IOException {
        this.task = (JavacTaskImpl) task;
        this.errors = errors;
        task.parse().forEach(units::add);
        context = this.task.getContext();
        positions = Trees.instance(task).getSourcePositions();
    }

    /** For work that reads no method's body, and so cannot be swayed by what earlier sources left. */
    static <T> T reusing(List<JavaFileObject> sources, List<String> options, Work<T> work) throws IOException {
        if (!options.isEmpty()) return fresh(sources, options, work);
        JavacTaskPool kept = pool;
        for (JavaFileObject source : sources) charactersSeen += source.getCharContent(true).length();
        if (charactersSeen > MAX_CHARACTERS_PER_POOL) replacePool();
        Errors errors = new Errors();
        return kept.getTask(Writer.nullWriter(), FILES, errors, OPTIONS, null, sources, task -> {
            try {
                Task javac = new Task(task, errors);
                T answer = work.on(javac);
                // The pool forgets the classes, but leaves them in their packages.
                for (CompilationUnitTree unit : javac.units) {
                    for (ClassSymbol type : classes(unit)) type.packge().members().remove(type);
                }
                // A source in a library's package may have taken the place of one of its classes.
                for (CompilationUnitTree unit : javac.units) {
                    if (classes(unit).stream().anyMatch(type -> isInLibrary(type.packge()))) replacePool();
                }
                return answer;
            } catch (IOException failed) {
                throw new UncheckedIOException(failed);
            }
        });
    }

    static <T> T fresh(List<JavaFileObject> sources, List<String> options, Work<T> work) throws IOException {
        List<String> all = new ArrayList<>(options);
        all.addAll(OPTIONS);
        Errors errors = new Errors();
        // Options can change a file manager.
        StandardJavaFileManager files = options.isEmpty() ? FILES : files();
        try {
            return work.on(new Task(JavacTool.create().getTask(Writer.nullWriter(), files, errors, all, null, sources), errors));
        } finally {
            if (files != FILES) files.close();
        }
    }

    /** The top-level classes that javac has entered. A second class of one name is not among them. */
    static List<ClassSymbol> classes(CompilationUnitTree unit) {
        List<ClassSymbol> classes = new ArrayList<>();
        for (Tree tree : unit.getTypeDecls()) {
            ClassSymbol type = tree instanceof ClassTree ? ((JCClassDecl) tree).sym : null;
            if (type != null && !type.type.isErroneous()) classes.add(type);
        }
        return classes;
    }

    /** Resolves declarations and their annotations. */
    void enter() throws IOException {
        task.enter();
    }

    Types types() {
        return Types.instance(context);
    }

    List<JCDiagnostic> errorsIn(CompilationUnitTree unit) {
        return errors.bySource.getOrDefault(unit.getSourceFile().getName(), List.of());
    }

    /** As javac prints it, with the line of source. */
    String quoting(JCDiagnostic error) {
        return Log.instance(context).getDiagnosticFormatter().format(error, Locale.ROOT) + "\n";
    }

    /** With the place, but without the line of source. */
    String withoutQuoting(JCDiagnostic error) {
        String message = Log.instance(context).getDiagnosticFormatter().formatMessage(error, Locale.ROOT);
        return error.getSource().getName() + ":" + error.getLineNumber() + ": error: " + message + "\n";
    }

    int start(CompilationUnitTree unit, Tree tree) {
        return (int) positions.getStartPosition(unit, tree);
    }

    /** Negative for a tree that is not in the source. */
    int end(CompilationUnitTree unit, Tree tree) {
        return (int) positions.getEndPosition(unit, tree);
    }

    private static void replacePool() {
        pool = new JavacTaskPool(1);
        charactersSeen = 0;
    }

    private static boolean isInLibrary(PackageSymbol named) {
        try {
            var kinds = Set.of(JavaFileObject.Kind.CLASS);
            return FILES.list(StandardLocation.CLASS_PATH, named.fullname.toString(), kinds, false).iterator().hasNext();
        } catch (IOException unreadable) {
            return true;
        }
    }

    private static StandardJavaFileManager files() {
        StandardJavaFileManager files = JavacTool.create().getStandardFileManager(null, null, StandardCharsets.UTF_8);
        try {
            files.setLocation(StandardLocation.SOURCE_PATH, List.of());
            // Or a plugin on the class path could start itself.
            files.setLocation(StandardLocation.ANNOTATION_PROCESSOR_PATH, List.of());
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        return files;
    }
}
