package skep.compiler;

import com.sun.tools.javac.code.Preview;
import com.sun.tools.javac.code.Symbol.ModuleSymbol;
import com.sun.tools.javac.code.Symtab;
import com.sun.tools.javac.code.Types;
import com.sun.tools.javac.comp.Check;
import com.sun.tools.javac.comp.CompileStates;
import com.sun.tools.javac.comp.Enter;
import com.sun.tools.javac.comp.Modules;
import com.sun.tools.javac.main.JavaCompiler;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.List;
import com.sun.tools.javac.util.Log;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Collection;
import java.util.Map;

/**
 * Takes a job out of a javac context.
 *
 * <p>All that a job declares, and all that it reads from libraries, is in the unnamed module, to
 * which none of the platform's classes can refer. That module is emptied whole. What stays is the
 * graph of the platform's modules, and their classes.
 */
final class Cleaner {
    private static final int JDK = Runtime.version().feature();
    /** A later javac may keep state that is not cleared here, so there each job gets a new context. */
    static final boolean KNOWS_THIS_JDK = JDK <= 27;

    private Cleaner() {}

    /** Returns false if the context cannot be cleaned. */
    static boolean clean(Context context, JavaCompiler compiler) {
        Symtab symbols = Symtab.instance(context);
        // With `--release 8` there are no modules, and so no such line between the job and the platform.
        if (Modules.instance(context).getDefaultModule() != symbols.unnamedModule) return false;
        try {
            emptyUnnamedModule(symbols);
            clearMessages(context);
            compiler.newRound();
            field(JavaCompiler.class, "enterDone").set(compiler, false);
            clear(JavaCompiler.class, compiler, "desugaredEnvs");
            Enter.instance(context).newRound();
            Types.instance(context).newRound();
            Check.instance(context).newRound();
            CompileStates.instance(context).clear();
            return true;
        } catch (ReflectiveOperationException changed) {
            return false;
        }
    }

    private static void emptyUnnamedModule(Symtab symbols) throws ReflectiveOperationException {
        ModuleSymbol unnamed = symbols.unnamedModule;
        for (String table : new String[] {"classes", "packages"}) {
            // Each maps a name to its symbol in each module.
            Map<?, ?> byName = (Map<?, ?>) field(Symtab.class, table).get(symbols);
            byName.values().removeIf(entry -> {
                Map<?, ?> byModule = (Map<?, ?>) entry;
                byModule.remove(unnamed);
                return byModule.isEmpty();
            });
        }
        clear(Symtab.class, symbols, "classFields");
        // The rest is what Symtab's constructor does.
        unnamed.enclosedPackages = List.nil();
        Method addRoot = Symtab.class.getDeclaredMethod("addRootPackageFor", ModuleSymbol.class);
        addRoot.setAccessible(true);
        addRoot.invoke(symbols, unnamed);
        unnamed.enclosedPackages = unnamed.enclosedPackages.prepend(unnamed.unnamedPackage);
    }

    private static void clearMessages(Context context) throws ReflectiveOperationException {
        Log log = Log.instance(context);
        log.nerrors = log.nwarnings = log.nsuppressederrors = log.nsuppressedwarns = 0;
        log.compressedOutput = false;
        clear(Log.class, log, "recorded");
        clear(Log.class, log, "recordedSourceLevelErrors");
        clear(Log.class.getSuperclass(), log, "sourceMap");
        clear(Preview.class, Preview.instance(context), "sourcesWithPreviewFeatures");
        // These hold notes such as "uses unchecked or unsafe operations".
        if (JDK < 26) {
            Check.class.getMethod("clear").invoke(Check.instance(context));
            Preview.class.getMethod("clear").invoke(Preview.instance(context));
        } else {
            Log.class.getMethod("clear").invoke(log);
            Class<?> lints = Class.forName("com.sun.tools.javac.code.LintMapper");
            lints.getMethod("clear").invoke(lints.getMethod("instance", Context.class).invoke(null, context));
        }
    }

    private static void clear(Class<?> type, Object owner, String name) throws ReflectiveOperationException {
        Object content = field(type, name).get(owner);
        if (content instanceof Map<?, ?> map) map.clear();
        else ((Collection<?>) content).clear();
    }

    private static Field field(Class<?> type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
