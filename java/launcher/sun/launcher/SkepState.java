package sun.launcher;

import java.io.File;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileSystems;
import java.util.Collections;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import jdk.internal.loader.ClassLoaders;
import jdk.internal.misc.Unsafe;
import jdk.internal.module.Modules;
import jdk.internal.util.StaticProperty;

/** The state that a JVM fixes at its start, and that each fork needs to have as its own. */
final class SkepState {
    private static final Unsafe UNSAFE = Unsafe.getUnsafe();

    /** Once initialised, each would give every fork the same random numbers or the same process. */
    private static final String[] MUST_BE_UNTOUCHED = {
        "java.lang.Math$RandomNumberGeneratorHolder",
        "java.lang.StrictMath$RandomNumberGeneratorHolder",
        "java.lang.ProcessHandleImpl",
        "java.security.SecureRandom",
        "java.util.SplittableRandom",
        "jdk.random.L32X64MixRandom",
        "jdk.internal.random.L32X64MixRandom",
    };

    private static final long SALT_OF_SEED = 0x6A88_85A3L;

    private static Method appendToClassPath;
    private static Field systemLoader;
    private static Runnable[] hooks;

    private SkepState() {}

    /** A class that is loaded but not initialised, or null. */
    static Class<?> find(String name) {
        try {
            return Class.forName(name, false, null);
        } catch (ClassNotFoundException absent) {
            return null;
        }
    }

    /** As {@code --add-opens} would, which however makes the JVM ignore its archive of modules. */
    static void openJavac() {
        Module javac = ModuleLayer.boot().findModule("jdk.compiler").orElseThrow();
        for (String name : javac.getPackages()) {
            if (name.startsWith("com.sun.tools.javac.")) Modules.addOpensToAllUnnamed(javac, name);
        }
    }

    /** Throws if the order of {@code Set.of} is not the one that the native side's seed gives. */
    static void checkSalt() throws ReflectiveOperationException {
        Field salt = Class.forName("java.util.ImmutableCollections").getDeclaredField("SALT32L");
        if (UNSAFE.getLong(base(salt, null), offset(salt)) != SALT_OF_SEED) {
            throw new IllegalStateException("the order of Set.of cannot be fixed");
        }
    }

    /** Throws if forks of this JVM would share what they must not. */
    static void checkForkable() throws ReflectiveOperationException {
        for (String name : MUST_BE_UNTOUCHED) {
            Class<?> type = find(name);
            if (type != null && !UNSAFE.shouldBeInitialized(type)) {
                throw new IllegalStateException(name + " was initialised in the template");
            }
        }
        // Both are made again on demand.
        set(Collections.class, null, "r", null);
        reseed(0, 0);
    }

    /** ThreadLocalRandom cannot be avoided, since the JDK's own concurrent classes use it. */
    static void reseed(long seed, long ownSeed) throws ReflectiveOperationException {
        ThreadLocalRandom.current();
        ((AtomicLong) get(ThreadLocalRandom.class, null, "seeder")).set(seed);
        Thread main = Thread.currentThread();
        UNSAFE.putLong(main, UNSAFE.objectFieldOffset(Thread.class, "threadLocalRandomSeed"), ownSeed);
        UNSAFE.putInt(main, UNSAFE.objectFieldOffset(Thread.class, "threadLocalRandomSecondarySeed"), 0);
    }

    /** Tells the JVM this thread's new id, given the offsets of its OSThread and of the id there. */
    static void setThreadId(long osThread, long field, long id) {
        long own = UNSAFE.getLong(Thread.currentThread(), UNSAFE.objectFieldOffset(Thread.class, "eetop"));
        UNSAFE.putInt(UNSAFE.getAddress(own + osThread) + field, (int) id);
    }

    static void appendToClassPath(ClassLoader loader, String path) throws ReflectiveOperationException {
        if (appendToClassPath == null) {
            Class<?> type = ClassLoaders.appClassLoader().getClass();
            appendToClassPath = type.getDeclaredMethod("appendToClassPathForInstrumentation", String.class);
            appendToClassPath.setAccessible(true);
        }
        appendToClassPath.invoke(loader, path);
    }

    static void setSystemLoader(ClassLoader loader) throws ReflectiveOperationException {
        if (systemLoader == null) {
            // From JDK 26 the field has a class of its own. The public methods hide ClassLoader's fields.
            Class<?> holder = find("java.lang.ClassLoader$Holder");
            Method fields = Class.class.getDeclaredMethod("getDeclaredFields0", boolean.class);
            fields.setAccessible(true);
            for (Field field : (Field[]) fields.invoke(holder != null ? holder : ClassLoader.class, false)) {
                if (field.getName().equals("scl")) systemLoader = field;
            }
        }
        UNSAFE.putReferenceVolatile(base(systemLoader, null), offset(systemLoader), loader);
    }

    /** Sets what the JDK would have set at its start, given language tags for messages and formats. */
    static void setLocale(String displayTag, String formatTag) {
        Locale display = Locale.forLanguageTag(displayTag);
        Locale format = Locale.forLanguageTag(formatTag);
        Locale.setDefault(display);
        Locale.setDefault(Locale.Category.FORMAT, format);
        setLocaleProperty("user.language", display.getLanguage(), format.getLanguage());
        setLocaleProperty("user.script", display.getScript(), format.getScript());
        setLocaleProperty("user.country", display.getCountry(), format.getCountry());
    }

    private static void setLocaleProperty(String name, String display, String format) {
        if (display.isEmpty()) System.clearProperty(name);
        else System.setProperty(name, display);
        if (!format.equals(display)) System.setProperty(name + ".format", format);
    }

    /** Whether anything has registered a shutdown hook, the JDK itself included. */
    static boolean hasShutdownHooks(int ownSlot) throws ReflectiveOperationException {
        if (hooks == null) hooks = (Runnable[]) get(Class.forName("java.lang.Shutdown"), null, "hooks");
        for (int slot = 0; slot < hooks.length; slot++) {
            if (slot != ownSlot && hooks[slot] != null) return true;
        }
        return false;
    }

    static void setWorkingDirectory(String path) throws ReflectiveOperationException {
        System.setProperty("user.dir", path);
        set(StaticProperty.class, null, "USER_DIR", path);
        Object io = get(File.class, null, Runtime.version().feature() < 21 ? "fs" : "FS");
        set(io.getClass(), io, "userDir", path);
        byte[] bytes = path.getBytes(StandardCharsets.UTF_8);
        set(Class.forName("sun.nio.fs.UnixFileSystem"), FileSystems.getDefault(), "defaultDirectory", bytes);
    }

    @SuppressWarnings("unchecked")
    static void setEnvironment(String name, String value) throws ReflectiveOperationException {
        Map<String, String> view = System.getenv();
        ((Map<String, String>) get(view.getClass(), view, "m")).put(name, value);
    }

    private static Object get(Class<?> type, Object owner, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        return UNSAFE.getReference(base(field, owner), offset(field));
    }

    private static void set(Class<?> type, Object owner, String name, Object value) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        UNSAFE.putReference(base(field, owner), offset(field), value);
    }

    static Object base(Field field, Object owner) {
        UNSAFE.ensureClassInitialized(field.getDeclaringClass());
        return owner == null ? UNSAFE.staticFieldBase(field) : owner;
    }

    static long offset(Field field) {
        return Modifier.isStatic(field.getModifiers()) ? UNSAFE.staticFieldOffset(field) : UNSAFE.objectFieldOffset(field);
    }
}
