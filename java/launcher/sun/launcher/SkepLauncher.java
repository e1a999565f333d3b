package sun.launcher;

import java.io.File;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import jdk.internal.access.SharedSecrets;
import jdk.internal.ref.CleanerFactory;

/**
 * Starts a guest as the {@code java} command would.
 *
 * <p>It is defined into a package of {@code java.base} that is not exported. So it can reach the
 * JDK's internals, and the guest can no more reach it than those. It uses no lambda, which would
 * cost a cold start 20 ms.
 */
final class SkepLauncher implements Thread.UncaughtExceptionHandler, Runnable {
    // The modes of LauncherHelper.checkAndLoadMain.
    private static final int CLASS = 1;
    private static final int JAR = 2;
    // After the application's hooks and deleteOnExit.
    private static final int LAST_HOOK_SLOT = 9;
    // Not a constant: resolving one allocates, and this is needed when the heap is full.
    private static final String NO_THREAD = new String("unable to create native thread");

    // What the native side calls, once prepare has returned.
    private static Class<?> mainClass;
    private static String[] arguments;
    private static boolean isStatic;

    private SkepLauncher() {}

    private static native void noteOutOfMemory();

    private static native void hooksHaveRun();

    /** Sets up what every guest needs, and defines the classes of the template's role. */
    static void install(byte[] roleClasses) throws ReflectiveOperationException {
        SkepLauncher launcher = new SkepLauncher();
        Thread.setDefaultUncaughtExceptionHandler(launcher);
        SharedSecrets.getJavaLangAccess().registerShutdownHook(LAST_HOOK_SLOT, false, launcher);
        // Its thread is the JVM's own, so it must exist before the guest's are counted.
        CleanerFactory.cleaner();
        define(SkepPack.read(roleClasses));
    }

    /**
     * Takes on a job, and returns its main method. The job is a list of fields that end in NUL,
     * each with a letter in front that says what it is.
     */
    static Method prepare(byte[] job) throws ReflectiveOperationException {
        List<String> args = new ArrayList<>();
        StringBuilder classPath = new StringBuilder();
        String target = null;
        int mode = CLASS;
        for (int start = 0, end = 0; start < job.length; start = ++end) {
            while (job[end] != 0) end++;
            String value = new String(job, start + 1, end - start - 1, StandardCharsets.UTF_8);
            int equals = value.indexOf('=');
            switch (job[start]) {
                case 'a' -> args.add(value);
                case 'c' -> {
                    SkepState.appendToClassPath(ClassLoader.getSystemClassLoader(), value);
                    classPath.append(classPath.length() == 0 ? "" : File.pathSeparator).append(value);
                }
                case 'l' -> classPath.append(classPath.length() == 0 ? "" : File.pathSeparator).append(value);
                case 'd' -> SkepState.setWorkingDirectory(value);
                case 'L' -> SkepState.setLocale(value.substring(0, equals), value.substring(equals + 1));
                case 'e' -> SkepState.setEnvironment(value.substring(0, equals), value.substring(equals + 1));
                case 'p' -> System.setProperty(value.substring(0, equals), value.substring(equals + 1));
                case 'm', 'j' -> {
                    target = value;
                    mode = job[start] == 'j' ? JAR : CLASS;
                }
                default -> throw new IllegalArgumentException("unknown field in a job");
            }
        }
        arguments = args.toArray(new String[0]);
        args.add(0, target);
        System.setProperty("java.class.path", classPath.toString());
        System.setProperty("sun.java.command", String.join(" ", args));
        mainClass = LauncherHelper.checkAndLoadMain(true, mode, target);
        Method main = mainOf(mainClass);
        isStatic = Modifier.isStatic(main.getModifiers());
        return main;
    }

    /**
     * After the main method: if the JVM would neither wait for a thread nor run a hook, ends the
     * job without the cost of finding that out.
     */
    static void finishIfAlone() {
        try {
            Thread main = Thread.currentThread();
            Thread[] threads = new Thread[32];
            int count = main.getThreadGroup().getParent().enumerate(threads);
            if (count == threads.length) return;
            for (int i = 0; i < count; i++) {
                if (threads[i] != main && !threads[i].isDaemon()) return;
            }
            // Hooks are looked at last, since a thread that has just ended may have added one.
            if (!SkepState.hasShutdownHooks(LAST_HOOK_SLOT)) hooksHaveRun();
        } catch (ReflectiveOperationException | RuntimeException | OutOfMemoryError unsure) {
            // The JVM decides.
        }
    }

    /** What the JDK does without a handler, after noting a lack of memory. */
    @Override
    public void uncaughtException(Thread thread, Throwable thrown) {
        if (isOutOfMemory(thrown) || isOutOfMemory(thrown.getCause())) noteOutOfMemory();
        if (thrown.getClass().getName().equals("java.lang.ThreadDeath")) return;
        System.err.print("Exception in thread \"" + thread.getName() + "\" ");
        thrown.printStackTrace(System.err);
    }

    @Override
    public void run() {
        hooksHaveRun();
    }

    private static boolean isOutOfMemory(Throwable thrown) {
        return thrown instanceof OutOfMemoryError
                && (thrown.getMessage() == null || !thrown.getMessage().startsWith(NO_THREAD));
    }

    static Method mainOf(Class<?> type) throws ReflectiveOperationException {
        try {
            return type.getMethod("main", String[].class);
        } catch (NoSuchMethodException notClassic) {
            // LauncherHelper accepted the class, so this JDK has a finder for the newer forms.
            Class<?> finder = SkepState.find("jdk.internal.misc.MethodFinder");
            if (finder == null) finder = Class.forName("jdk.internal.misc.MainMethodFinder");
            return (Method) finder.getMethod("findMainMethod", Class.class).invoke(null, type);
        }
    }

    /** Defines classes in the system loader, each after its supertypes. */
    private static void define(Map<String, byte[]> classes) {
        ClassLoader loader = ClassLoader.getSystemClassLoader();
        while (!classes.isEmpty()) {
            NoClassDefFoundError missing = null;
            int before = classes.size();
            for (String file : new ArrayList<>(classes.keySet())) {
                try {
                    SharedSecrets.getJavaLangAccess().defineClass(loader, null, classes.get(file), null, null);
                    classes.remove(file);
                } catch (NoClassDefFoundError notYet) {
                    missing = notYet;
                }
            }
            if (classes.size() == before) throw missing;
        }
    }
}
