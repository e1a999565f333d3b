package sun.launcher;

import java.io.IOException;
import java.lang.reflect.Constructor;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Map;
import java.util.TimeZone;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import jdk.internal.loader.BuiltinClassLoader;
import jdk.internal.loader.ClassLoaders;
import jdk.internal.loader.URLClassPath;

/**
 * Warms a template. Only what has run is fast in a fork, so this runs sample programs, loaded as
 * a guest is but by loaders that are then thrown away.
 */
final class SkepWarmUp {
    private static final String[] SAMPLES = {"Algorithms", "Ledger", "Shapes", "Text"};
    /** What it leaves behind is cached code and loaded classes, so it need not run often. */
    private static final String BROAD = "Variety";
    /** It is long, so it runs only now and then. */
    private static final String BULK = "Bulk";
    private static final String SMALLEST = "Hello";
    /** A busy machine stops here. */
    private static final int FEWEST_ROUNDS = 40;
    private static final long ROUNDS_NANOS = 8_000_000_000L;
    private static final int ROUNDS_PER_COLLECTION = 10;
    /** More than a warm-up allocates between two collections. */
    private static final int MAX_FILLER_BYTES = 256 << 20;
    private static final int HUGE_PAGE_BYTES = 2 << 20;
    /** More than the smallest jobs allocate. */
    private static final int ROOM_BYTES = 512 << 10;
    private static final int STEP_BYTES = 4 << 10;
    private static final int LOADS_PER_ROUND = 8;
    /** Past this many, a library's classes cost more to fork than to load when they are needed. */
    private static final int MAX_LIBRARY_CLASSES = 10_000;

    /** A property that is set while a warm-up is to be brief, for the roles to read too. */
    private static final String BRIEF = "skep.brief";
    private static final String TIME_ZONE = "user.timezone";

    private static byte[] rehearsalJar;
    // As they were before the warm-up.
    private static long[] threadNumbers;
    private static String timeZone;

    private SkepWarmUp() {}

    static void beBrief() {
        System.setProperty(BRIEF, "true");
    }

    /** Gives the pages that lie wholly inside the array back to the kernel. */
    private static native void release(byte[] zeros);

    private static native long addressOf(byte[] array);

    /**
     * {@code role} is empty for running guests. Otherwise it names a class with a method
     * {@code warm(Map)}, and perhaps {@code settle(Map)} to run its code after the last collection.
     */
    static void warm(String role, long rounds, long youngBytes, byte[] samples, byte[] libraries) throws Exception {
        // A JDK in which any of these cannot be done must fail here, and so be started cold.
        SkepState.setWorkingDirectory(System.getProperty("user.dir"));
        SkepState.reseed(0, 0);
        threadNumbers = SkepIdentity.saveThreadNumbers();
        timeZone = System.getProperty(TIME_ZONE);
        Map<String, byte[]> files = SkepPack.read(samples);
        Path folder = Path.of("samples").toAbsolutePath();
        Path jar = write(files, folder);
        long deadline = System.nanoTime() + ROUNDS_NANOS;
        for (int round = 1; round <= rounds; round++) {
            if (round > FEWEST_ROUNDS && System.nanoTime() > deadline) break;
            exercise(folder, jar, LOADS_PER_ROUND);
            if (role.isEmpty() && round % ROUNDS_PER_COLLECTION == 1) run(folder, BULK);
            if (round % ROUNDS_PER_COLLECTION == 0) System.gc();
        }
        if (role.isEmpty()) {
            run(folder, BROAD);
            SkepForms.generate();
            load(SkepPack.read(libraries).keySet());
        } else {
            load(SkepPack.read(libraries).keySet());
            call(role, "warm", files);
        }
        emptyYoungGeneration(youngBytes);
        // A collection arms a barrier at the entry of each compiled method. Disarm them, once.
        if (rounds > 0) exercise(folder, jar, 2);
        if (role.isEmpty()) {
            run(folder, BULK);
            run(folder, BROAD);
        } else {
            settle(role, files);
        }
        System.clearProperty(BRIEF);
    }

    /** Undoes what a guest could see of the warm-up. Throws if forks would differ from a cold JVM. */
    static void prepareForGuests() throws ReflectiveOperationException {
        SkepState.checkSalt();
        // Writing the jar chose the default zone, which a guest may yet choose by this property.
        TimeZone.setDefault(null);
        if (timeZone == null) System.clearProperty(TIME_ZONE);
        SkepIdentity.forgetWarmUp(threadNumbers);
        SkepState.checkForkable();
        leaveRoomInHugePage();
    }

    /**
     * The heap grows by huge pages. Every template leaves the same room in its last one, or else a
     * job's peak memory would depend on where the warm-up happened to stop.
     */
    private static void leaveRoomInHugePage() {
        for (int i = 0; i < 2 * HUGE_PAGE_BYTES / STEP_BYTES; i++) {
            long room = HUGE_PAGE_BYTES - addressOf(new byte[STEP_BYTES]) % HUGE_PAGE_BYTES;
            if (room > ROOM_BYTES && room <= ROOM_BYTES + 2 * STEP_BYTES) return;
        }
    }

    /** Prepares a trusted job like a small real one, and returns it in the launcher's form. */
    static byte[] rehearsal(String role, byte[] samples) throws Exception {
        String job;
        if (role.isEmpty()) {
            Path jar = Files.write(Path.of("samples.jar").toAbsolutePath(), rehearsalJar);
            job = "c" + jar + "\0j" + jar + "\0";
        } else {
            call(role, "rehearse", SkepPack.read(samples));
            job = "m" + role + "\0";
        }
        return job.getBytes(StandardCharsets.UTF_8);
    }

    /** After the rehearsal's job, does the things that larger jobs do. */
    static void rehearseMore(String role, byte[] samples) throws Exception {
        Map<String, byte[]> files = SkepPack.read(samples);
        Path folder = Path.of("more/samples").toAbsolutePath();
        if (role.isEmpty()) {
            exercise(folder, write(files, folder), 1);
        } else {
            settle(role, files);
        }
    }

    private static void settle(String role, Map<String, byte[]> samples) throws Exception {
        try {
            call(role, "settle", samples);
        } catch (NoSuchMethodException optional) {
            // Its jobs pay for what it would have done.
        }
    }

    private static void call(String role, String method, Map<String, byte[]> samples) throws Exception {
        Class.forName(role, true, ClassLoader.getSystemClassLoader()).getMethod(method, Map.class).invoke(null, samples);
    }

    /**
     * A fork copies each page of the template's garbage that it allocates over, one at a time. It
     * gets untouched memory much faster, as huge pages of zeros.
     */
    private static void emptyYoungGeneration(long youngBytes) {
        System.gc();
        // The user's options may have made the heap smaller. A fifth of the generation is for survivors.
        long eden = Math.min(youngBytes, Runtime.getRuntime().totalMemory() / 4) * 4 / 5;
        release(new byte[(int) Math.min(eden * 9 / 10, MAX_FILLER_BYTES)]);
        System.gc();
    }

    private static void exercise(Path folder, Path jar, int loads) throws Exception {
        for (String sample : SAMPLES) run(folder, sample);
        for (int i = 0; i < loads; i++) {
            run("c" + folder + "\0aword\0m" + SMALLEST + "\0");
            run("c" + jar + "\0j" + jar + "\0");
        }
    }

    private static void run(Path folder, String sample) throws Exception {
        run("c" + folder + "\0m" + sample + "\0");
    }

    /** Takes a job down the launcher's own path, with a stand-in for the system class loader. */
    private static void run(String job) throws Exception {
        Constructor<?> constructor =
                ClassLoaders.appClassLoader().getClass().getDeclaredConstructor(BuiltinClassLoader.class, URLClassPath.class);
        constructor.setAccessible(true);
        Constructor<URLClassPath> empty = URLClassPath.class.getDeclaredConstructor(String.class, boolean.class);
        empty.setAccessible(true);
        URLClassPath path = empty.newInstance("", true);
        ClassLoader real = ClassLoader.getSystemClassLoader();
        String classPath = System.getProperty("java.class.path");
        SkepState.setSystemLoader((ClassLoader) constructor.newInstance(ClassLoaders.platformClassLoader(), path));
        SkepLauncher.prepare(job.getBytes(StandardCharsets.UTF_8)).invoke(null, (Object) new String[0]);
        SkepLauncher.finishIfAlone();
        SkepState.setSystemLoader(real);
        System.setProperty("java.class.path", classPath);
        path.closeLoaders();
    }

    /** Writes the sample classes into {@code folder}, and into a jar beside it. */
    private static Path write(Map<String, byte[]> files, Path folder) throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().put(Attributes.Name.MAIN_CLASS, SMALLEST);
        Path jar = Files.createDirectories(folder).resolveSibling("samples.jar");
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar), manifest)) {
            for (Map.Entry<String, byte[]> file : files.entrySet()) {
                if (!file.getKey().endsWith(".class")) continue;
                Files.write(folder.resolve(file.getKey()), file.getValue());
                if (!file.getKey().startsWith(SMALLEST)) continue;
                out.putNextEntry(new JarEntry(file.getKey()));
                out.write(file.getValue());
            }
        }
        rehearsalJar = Files.readAllBytes(jar);
        return jar;
    }

    /** Loads and verifies the classes of trusted jars. None is initialised. */
    private static void load(Iterable<String> libraries) throws IOException {
        int left = MAX_LIBRARY_CLASSES;
        for (String library : libraries) {
            if (!Files.isRegularFile(Path.of(library))) continue;
            try (JarFile jar = new JarFile(library, false)) {
                for (JarEntry entry : Collections.list(jar.entries())) {
                    String name = entry.getName();
                    if (!name.endsWith(".class") || name.contains("-") || left-- <= 0) continue;
                    try {
                        name = name.substring(0, name.length() - ".class".length()).replace('/', '.');
                        Class.forName(name, false, ClassLoader.getSystemClassLoader()).getDeclaredConstructors();
                    } catch (ClassNotFoundException | LinkageError | SecurityException incomplete) {
                        // It needs a class that is not here. If the guest uses it, it fails there.
                    }
                }
            }
        }
    }
}
