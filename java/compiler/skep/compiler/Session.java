package skep.compiler;

import com.sun.tools.javac.api.JavacTool;
import com.sun.tools.javac.main.JavaCompiler;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.JCDiagnostic;
import com.sun.tools.javac.util.Log;
import java.io.Closeable;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.List;
import javax.tools.JavaFileObject;
import skep.compiler.Reply.Verdict;

/** One javac context, which compiles from memory to memory. */
final class Session implements Closeable {
    private final Context context = new Context();
    private final StringWriter messages = new StringWriter();
    private final List<String> options;
    private final PrintWriter writer = new PrintWriter(messages);
    private final MemoryOutput files = new MemoryOutput(writer);
    private OpenCompiler compiler;
    private OrderWatch order;
    private boolean couldNotLoadClass;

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
    Reply compile(List<List<JavaFileObject>> stages) {
        boolean compiled = true;
        try {
            for (List<JavaFileObject> sources : stages) {
                if (compiled && !sources.isEmpty()) compiled = compiler == null ? begin(sources) : compiler.add(sources);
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
        return isSound() && (order == null || !order.hasMattered);
    }

    /** Removes the last job. Returns false if the session cannot serve another. */
    boolean clean() {
        messages.getBuffer().setLength(0);
        files.classes.clear();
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

    private boolean begin(List<JavaFileObject> sources) {
        context.put(Log.logKey, (Context.Factory<Log>) WatchedLog::new);
        context.put(JavaCompiler.compilerKey, (Context.Factory<JavaCompiler>) c -> compiler = new OpenCompiler(c));
        if (OrderWatch.IS_NEEDED) OrderWatch.register(context, watch -> order = watch);
        boolean compiled = JavacTool.create().getTask(writer, files, null, options, null, sources, context).call();
        return compiled && compiler.thrown == null;
    }

    private final class WatchedLog extends Log {
        WatchedLog(Context context) {
            super(context);
        }

        @Override
        protected void writeDiagnostic(JCDiagnostic diagnostic) {
            couldNotLoadClass |= diagnostic.getCode().equals("compiler.err.cant.access");
            super.writeDiagnostic(diagnostic);
        }
    }
}
