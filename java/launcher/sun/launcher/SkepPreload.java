package sun.launcher;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import jdk.internal.access.SharedSecrets;
import jdk.internal.reflect.ConstantPool;

/**
 * Loads a guest's classes, and those that they name, before a cell's snapshot is taken. No class of
 * the guest's is initialised, so none of its code runs.
 */
final class SkepPreload {
    /** A job that needs a class beyond these opens its file, and so runs in a fresh cell. */
    private static final int MAX_CLASSES = 300;
    private static final int MAX_CLASS_BYTES = 1 << 20;
    private static final int MAX_CALL_SITES = 200;
    private static final String SUFFIX = ".class";

    /** The guest's class files, by the names of their classes. */
    private final Map<String, byte[]> classes = new LinkedHashMap<>();
    private int callSites;
    private boolean mayExit;
    /** Whether the guest or a library might have a say in how the JDK logs. */
    private boolean mayLog;

    private SkepPreload() {}

    static void load(String classPath) throws IOException, ReflectiveOperationException {
        // Such a heap begins with an inaccessible range, which must not be taken for a reservation.
        if (System.getProperty("java.vm.compressedOopsMode", "").startsWith("Non-zero")) {
            throw new IllegalStateException("this heap cannot be rewound");
        }
        SkepPreload preload = new SkepPreload();
        preload.mayLog = !classPath.equals(System.getProperty("java.class.path"));
        for (String entry : classPath.split(File.pathSeparator)) preload.read(new File(entry));
        for (Map.Entry<String, byte[]> file : preload.classes.entrySet()) preload.link(file.getKey(), file.getValue());
        // Since JDK 21, an exit first searches the class path for a logger.
        if (preload.mayExit && !preload.mayLog && Runtime.version().feature() >= 21) {
            System.getLogger("java.lang.Runtime").isLoggable(System.Logger.Level.DEBUG);
        }
        // The dynamic loader fills in a function's address at its first call.
        System.in.available();
        SkepState.checkForkable();
    }

    private void read(File entry) throws IOException {
        if (entry.isDirectory()) {
            readFolder(entry, "");
            return;
        }
        try (ZipFile jar = new ZipFile(entry)) {
            for (ZipEntry file : Collections.list(jar.entries())) add(file.getName(), jar.getInputStream(file));
        }
    }

    private void readFolder(File folder, String prefix) throws IOException {
        for (File file : folder.listFiles()) {
            if (file.isDirectory()) {
                readFolder(file, prefix + file.getName() + "/");
            } else {
                add(prefix + file.getName(), new FileInputStream(file));
            }
        }
    }

    private void add(String path, InputStream content) throws IOException {
        try (content) {
            mayLog |= path.startsWith("META-INF/");
            if (!path.endsWith(SUFFIX) || path.contains("-") || classes.size() == MAX_CLASSES) return;
            String name = path.substring(0, path.length() - SUFFIX.length()).replace('/', '.');
            classes.putIfAbsent(name, content.readNBytes(MAX_CLASS_BYTES));
        }
    }

    private void link(String name, byte[] bytes) {
        try {
            Class<?> type = Class.forName(name, false, ClassLoader.getSystemClassLoader());
            // This has the JVM verify the class.
            type.getDeclaredConstructors();
            // A class of the JDK may have this name, and then the file is not that class's.
            if (type.getClassLoader() != ClassLoader.getSystemClassLoader()) return;
            SkepClassFile file = new SkepClassFile(bytes);
            SkepCallSites sites = new SkepCallSites(type, file);
            ConstantPool pool = SharedSecrets.getJavaLangAccess().getConstantPool(type);
            for (int index = 1; index < file.tags.length; index++) {
                if (file.tags[index] == SkepClassFile.CLASS) resolve(pool, index);
                if (file.tags[index] == SkepClassFile.INVOKE_DYNAMIC && callSites++ < MAX_CALL_SITES) sites.prepare(index);
                if (file.tags[index] == SkepClassFile.UTF8) note(file.texts[index]);
            }
        } catch (ClassNotFoundException | LinkageError | IOException | RuntimeException broken) {
            // If the guest uses the class, it fails there.
        }
    }

    private void note(String text) {
        mayExit |= text.equals("exit");
        mayLog |= text.toLowerCase(Locale.ROOT).contains("logg");
    }

    private static void resolve(ConstantPool pool, int index) {
        try {
            pool.getClassAt(index);
        } catch (LinkageError broken) {
            // The JVM remembers the error, and throws it where the guest uses the constant.
        }
    }
}
