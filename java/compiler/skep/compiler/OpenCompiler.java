package skep.compiler;

import com.sun.tools.javac.code.DeferredCompletionFailureHandler;
import com.sun.tools.javac.comp.Annotate;
import com.sun.tools.javac.comp.Modules;
import com.sun.tools.javac.main.JavaCompiler;
import com.sun.tools.javac.tree.JCTree.JCCompilationUnit;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.List;
import java.util.Collection;
import javax.annotation.processing.Processor;
import javax.tools.JavaFileObject;

/** A javac that stays open after it has compiled, so that more sources can be added. */
final class OpenCompiler extends JavaCompiler {
    /** What ended a compilation early. javac itself would print its stack trace. */
    Throwable thrown;

    private boolean hasModules;

    OpenCompiler(Context context) {
        super(context);
    }

    boolean add(Collection<JavaFileObject> sources) {
        // Between tasks, javac hides the failure to load a class from the callers of its API.
        DeferredCompletionFailureHandler failures = DeferredCompletionFailureHandler.instance(context);
        failures.setHandler(failures.javacCodeHandler);
        newRound();
        Annotate.instance(context).newRound();
        compile(sources, List.nil(), null, List.nil());
        log.flush();
        return errorCount() == 0 && thrown == null;
    }

    @Override
    public void compile(
            Collection<JavaFileObject> sources,
            Collection<String> classNames,
            Iterable<? extends Processor> processors,
            Collection<String> modules) {
        try {
            super.compile(sources, classNames, processors, modules);
        } catch (RuntimeException | Error crash) {
            // If the heap is full, this makes room for the reply.
            newRound();
            thrown = crash;
        }
    }

    /** Later sources join the module that the first ones set up. */
    @Override
    public List<JCCompilationUnit> initModules(List<JCCompilationUnit> roots) {
        if (!hasModules) {
            hasModules = true;
            return super.initModules(roots);
        }
        Modules modules = Modules.instance(context);
        for (JCCompilationUnit root : roots) {
            // Let javac itself say that a module's declaration does not belong here.
            if (root.getModuleDecl() != null) modules.enter(roots, modules.getDefaultModule().module_info);
            root.modle = modules.getDefaultModule();
        }
        return roots;
    }

    @Override
    protected void checkReusable() {}

    @Override
    public void close() {
        log.flush();
    }
}
