package skep.protocol;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * The protocols that come with skep, loaded and warmed in the template.
 *
 * <p>Loading them is most of a small protocol's start. A cell uses these only if the node has found
 * that its jar has the very same bytes, so what runs is still what was signed.
 */
final class Shipped extends ClassLoader {
    /** What their files end in among the template's samples. */
    private static final String SUFFIX = ".shipped-class";

    /** Null in a JVM that has not been warmed. */
    static Shipped warmed;

    private final Map<String, byte[]> classFiles = new HashMap<>();
    /** Until there is a jar, these are the resources. */
    final Map<String, byte[]> sampleResources = new HashMap<>();
    private String jar;

    Shipped(Map<String, byte[]> samples) {
        super(getPlatformClassLoader());
        for (Map.Entry<String, byte[]> file : samples.entrySet()) {
            String path = file.getKey();
            if (path.endsWith(SUFFIX)) classFiles.put(path.replace(SUFFIX, "").replace('/', '.'), file.getValue());
        }
    }

    /** The loader for a protocol whose jar is the class path, and has the shipped classes unchanged. */
    static ClassLoader forProtocol() throws IOException {
        if (warmed == null) return getSystemClassLoader();
        warmed.jar = System.getProperty("java.class.path");
        ClassLoader loader = warmed.beneath(Path.of(warmed.jar));
        Thread.currentThread().setContextClassLoader(loader);
        return loader;
    }

    /** Loads the other classes of a jar. */
    URLClassLoader beneath(Path path) throws IOException {
        return new URLClassLoader(new URL[] {path.toUri().toURL()}, this);
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        if (name.startsWith("skep.protocol.")) return Class.forName(name, false, Shipped.class.getClassLoader());
        byte[] bytes = classFiles.get(name);
        if (bytes == null) throw new ClassNotFoundException(name);
        return defineClass(name, bytes, 0, bytes.length);
    }

    /** The shipped classes find the jar's resources, as they would if they had been loaded from it. */
    @Override
    public InputStream getResourceAsStream(String name) {
        if (jar == null) return new ByteArrayInputStream(sampleResources.get(name));
        try (ZipFile file = new ZipFile(jar)) {
            ZipEntry entry = file.getEntry(name);
            return entry == null ? null : new ByteArrayInputStream(file.getInputStream(entry).readAllBytes());
        } catch (IOException unreadable) {
            return null;
        }
    }
}
