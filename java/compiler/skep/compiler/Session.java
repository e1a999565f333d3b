package skep.compiler;

import com.sun.tools.javac.api.ClientCodeWrapper;
import com.sun.tools.javac.api.JavacTool;
import com.sun.tools.javac.code.Symbol.ClassSymbol;
import com.sun.tools.javac.code.Symbol.PackageSymbol;
import com.sun.tools.javac.code.Symtab;
import com.sun.tools.javac.comp.Modules;
import com.sun.tools.javac.main.JavaCompiler;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.JCDiagnostic;
import com.sun.tools.javac.util.Log;
import com.sun.tools.javac.util.Names;
import java.io.Closeable;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import javax.tools.JavaFileObject;
import skep.compiler.Reply.Verdict;

/** One javac context, which compiles from memory to memory. */
final class Session implements Closeable {
    /** Whether javac says that a package is hidden, or that it is missing, depends on what it has read before. */
    private static final Set<String> HIDDEN_PACKAGE =
            Set.of("compiler.err.package.not.visible", "compiler.err.not.def.access.package.cant.access");

    private final Context context = new Context();
    private final StringWriter messages = new StringWriter();
    private final List<String> options;
    private final PrintWriter writer = new PrintWriter(messages);
    private final MemoryOutput files = new MemoryOutput(writer);
    private OpenCompiler compiler;
    private OrderWatch order;
    private boolean couldNotLoadClass;
    private boolean namedHiddenPackage;

    /** How much source it has compiled. Its owner counts. */
    long bytesSeen;

    Session(List<String> options) throws IOException {
        this.options = new ArrayList<>(options);
        // The same strings as by invokedynamic, which takes milliseconds to link at each new site.
        this.options.add(0, "-XDstringConcat=inline");
        // Last, so that no other option turns processors on.
        this.options.add("-proc:none");
    }

    /** Compiles one job. Call {@link #clean} before the next. */
    Reply compile(List<List<Source>> stages) {
        return compile(stages, null);
    }

    /** The second of two stages is taken from the memo, or put there. */
    Reply compile(List<List<Source>> stages, Memo memo) {
        boolean compiled = true;
        try {
            for (List<Source> sources : stages) {
                if (!compiled || sources.isEmpty()) continue;
                if (compiler == null) compiled = begin(List.copyOf(sources));
                else if (memo != null && stages.size() == 2 && sources == stages.get(1)) compiled = addOrRecall(stages.get(0), sources, memo);
                else compiled = compiler.add(List.copyOf(sources));
            }
        } catch (IllegalArgumentException | IllegalStateException badOption) {
            return new Reply(Verdict.SETUP, messages + badOption.getMessage() + "\n");
        }
        if (compiler != null && compiler.thrown != null) {
            Reply crashed = Reply.of(compiler.thrown);
            // javac, too, ignores a crash that follows an error.
            if (crashed.verdict() != Verdict.CRASH || compiler.errorCount() == 0) return crashed;
        }
        return compiled
                ? new Reply(Verdict.COMPILED, messages.toString(), List.copyOf(files.classes))
                : new Reply(Verdict.ERRORS, messages.toString());
    }

    /** Whether the last job had the error "cannot access". */
    boolean couldNotLoadClass() {
        return couldNotLoadClass;
    }

    /** Whether a context with no past would have given the last job the same reply. */
    boolean isAsFresh() {
        return isSound() && !namedHiddenPackage && (order == null || !order.hasMattered);
    }

    /** Removes the last job. Returns false if the session cannot serve another. */
    boolean clean() {
        messages.getBuffer().setLength(0);
        files.classes.clear();
        namedHiddenPackage = false;
        if (order != null) order.hasMattered = false;
        return isSound() && Cleaner.clean(context, compiler);
    }

    @Override
    public void close() throws IOException {
        if (compiler != null) {
            for (Closeable opened : compiler.closeables) opened.close();
        }
        files.close();
    }

    /** A crash leaves javac in the middle of its work, and a class that fails to load stays marked. */
    private boolean isSound() {
        return compiler != null && compiler.thrown == null && !couldNotLoadClass;
    }

    /** A course's tests take longer to compile than most submissions, which mostly declare the same. */
    private boolean addOrRecall(List<Source> earlier, List<Source> sources, Memo memo) {
        List<String> inputs = inputsOf(earlier, sources);
        List<Reply.ClassFile> known = inputs == null ? null : memo.get(inputs);
        if (known != null) {
            files.classes.addAll(known);
            return true;
        }
        int before = files.classes.size();
        boolean compiled = compiler.add(List.copyOf(sources));
        if (compiled && inputs != null && messages.getBuffer().isEmpty() && isAsFresh()) {
            memo.put(inputs, List.copyOf(files.classes.subList(before, files.classes.size())));
        }
        return compiled;
    }

    /** All that the classes of these sources depend on, or null if that is not certain. */
    private List<String> inputsOf(List<Source> earlier, List<Source> sources) {
        List<String> inputs = new ArrayList<>(options);
        sources.forEach(source -> source.addTo(inputs));
        String text = String.join("\n", inputs);
        // An escape or an ignorable character can spell a name, and a warning can depend on anything.
        boolean isPlain = !text.contains("\\u") && !hasIgnorable(text) && messages.getBuffer().isEmpty()
                && options.stream().noneMatch(option -> option.startsWith("-Xlint") || option.equals("-Werror"));
        List<ClassSymbol> topLevel = new ArrayList<>();
        Set<String> origins = new HashSet<>();
        for (Reply.ClassFile file : files.classes) {
            String name = file.path().substring(0, file.path().length() - ".class".length()).replace('/', '.');
            ClassSymbol type = Symtab.instance(context).getClass(Modules.instance(context).getDefaultModule(), Names.instance(context).fromString(name));
            if (type != null && type.owner instanceof PackageSymbol) topLevel.add(type);
            origins.add(file.origin());
        }
        // A source with no class still makes its package exist.
        if (!isPlain || origins.size() != earlier.size()) return null;
        inputs.add(Declarations.of(topLevel, text));
        return inputs;
    }

    private static boolean hasIgnorable(String text) {
        for (char letter : text.toCharArray()) {
            if ((letter < ' ' || letter > '~') && (Character.isIdentifierIgnorable(letter) || Character.isSurrogate(letter))) return true;
        }
        return false;
    }

    private boolean begin(List<JavaFileObject> sources) {
        context.put(Log.logKey, (Context.Factory<Log>) WatchedLog::new);
        context.put(JavaCompiler.compilerKey, (Context.Factory<JavaCompiler>) c -> compiler = new OpenCompiler(c));
        context.put(ClientCodeWrapper.class, new Wrapper());
        if (OrderWatch.IS_NEEDED) OrderWatch.register(context, watch -> order = watch);
        boolean compiled = JavacTool.create().getTask(writer, files, null, options, null, sources, context).call();
        return compiled && compiler.thrown == null;
    }

    /** Leaves {@link MemoryOutput} unwrapped. The annotation that says so would cost a cold start two proxy classes. */
    private final class Wrapper extends ClientCodeWrapper {
        Wrapper() {
            super(context);
        }

        @Override
        protected boolean isTrusted(Object client) {
            return client == files || super.isTrusted(client);
        }
    }

    private final class WatchedLog extends Log {
        WatchedLog(Context context) {
            super(context);
        }

        @Override
        protected void writeDiagnostic(JCDiagnostic diagnostic) {
            couldNotLoadClass |= diagnostic.getCode().equals("compiler.err.cant.access");
            namedHiddenPackage |= HIDDEN_PACKAGE.contains(diagnostic.getCode());
            super.writeDiagnostic(diagnostic);
        }
    }
}
