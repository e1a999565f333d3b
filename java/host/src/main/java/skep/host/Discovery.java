package skep.host;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import skep.wire.ServiceFile;

/**
 * The plugins in a folder of jars, in the order of the jars' names. It iterates over their objects,
 * as a {@code ServiceLoader} does. One that does not open keeps none of the others from opening.
 *
 * @param <T> the type that they are called through
 */
public final class Discovery<T> implements Iterable<T>, AutoCloseable {
    private static final int MAX_PROVIDERS_PER_JAR = 64;

    /** A plugin, and where it is from. */
    public record Found<T>(Path jar, String className, Plugin<T> plugin) {}

    /** A plugin that did not open. {@code className} is null if the jar cannot be read. */
    public record Failure(Path jar, String className, PluginException cause) {}

    private final List<Found<T>> found = new ArrayList<>();
    private final List<Failure> failures = new ArrayList<>();
    private final List<Path> libraries = new ArrayList<>();

    Discovery(Launch<T> launch, Path folder) throws IOException {
        if (!launch.sources.isEmpty() || launch.implementation != null) {
            throw new IllegalStateException("discover() finds the classes itself, and takes no source text");
        }
        Map<Path, List<String>> providers = new LinkedHashMap<>();
        for (Path jar : jars(folder)) {
            try {
                List<String> names = providers(jar, launch.api);
                if (names.isEmpty()) libraries.add(jar);
                else providers.put(jar, names);
            } catch (IOException | IllegalArgumentException unreadable) {
                String message = PluginException.printable(jar + " cannot be read: " + unreadable.getMessage());
                failures.add(new Failure(jar, null, new PluginException.Rejected(message)));
            }
        }
        try {
            providers.forEach((jar, names) -> names.forEach(name -> open(launch.copy(), jar, name)));
        } catch (RuntimeException | Error failure) {
            close();
            throw failure;
        }
    }

    /** Those that are open. */
    public List<Found<T>> plugins() {
        return Collections.unmodifiableList(found);
    }

    /** Those that did not open, and the jars that cannot be read. */
    public List<Failure> failures() {
        return Collections.unmodifiableList(failures);
    }

    /** The jars that list no plugin. They are on every plugin's class path, after its own. */
    public List<Path> libraries() {
        return Collections.unmodifiableList(libraries);
    }

    /**
     * The objects of the plugins.
     *
     * @throws PluginException.Rejected after the last of them, if any did not open. To pass over those,
     *     use {@link #plugins} and {@link #failures}.
     */
    @Override
    public Iterator<T> iterator() {
        Stream<T> failing = failures.stream().limit(1).map(failure -> {
            PluginException rejected = new PluginException.Rejected(PluginException.printable(failure.jar.toString())
                    + " did not open: " + failure.cause.getMessage());
            failures.forEach(each -> rejected.addSuppressed(each.cause));
            throw rejected;
        });
        return Stream.concat(found.stream().map(each -> each.plugin.get()), failing).iterator();
    }

    /** Ends every cell. */
    @Override
    public void close() {
        found.forEach(each -> each.plugin.close());
    }

    private void open(Launch<T> launch, Path jar, String className) {
        launch.classPath.add(0, jar.toString());
        libraries.forEach(library -> launch.classPath.add(library.toString()));
        launch.implementation = className;
        try {
            found.add(new Found<>(jar, className, launch.open()));
        } catch (PluginException.Cancelled interrupted) {
            throw interrupted;
        } catch (PluginException failure) {
            failures.add(new Failure(jar, PluginException.printable(className), failure));
        }
    }

    private static List<Path> jars(Path folder) throws IOException {
        try (Stream<Path> entries = Files.list(folder.toAbsolutePath())) {
            return entries.filter(path -> path.toString().toLowerCase(Locale.ROOT).endsWith(".jar")).sorted().toList();
        }
    }

    private static List<String> providers(Path jar, Class<?> api) throws IOException {
        if (!Files.isRegularFile(jar)) throw new IOException("it is not a file");
        try (ZipFile zip = new ZipFile(jar.toFile())) {
            ZipEntry entry = zip.getEntry(ServiceFile.path(api));
            if (entry == null) return List.of();
            try (InputStream listing = zip.getInputStream(entry)) {
                List<String> names = ServiceFile.read(listing);
                if (names.size() <= MAX_PROVIDERS_PER_JAR) return names;
                throw new IOException("it lists more than " + MAX_PROVIDERS_PER_JAR + " plugins");
            }
        }
    }
}
