package skep.tester;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.MalformedURLException;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.security.cert.Certificate;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Defines the classes of the tests and of the submission, and knows whose each is.
 *
 * <p>The course's classes hold its expected values. They arrive on the channel and are in no file,
 * so a submission has nowhere to read them.
 */
final class Loader extends ClassLoader {
    static {
        registerAsParallelCapable();
    }

    /** In the order of their folders on the class path. */
    enum Author { COURSE, PROVIDED, GUEST }

    private final Map<String, Author> authors = new HashMap<>();
    private final Map<String, byte[]> contents = new HashMap<>();
    private final Set<String> measured = new HashSet<>();
    private final ProtectionDomain[] domains = new ProtectionDomain[Author.values().length];

    Loader() {
        super(getSystemClassLoader());
        try {
            for (Author author : Author.values()) {
                CodeSource source = new CodeSource(new File(folder(author)).toURI().toURL(), (Certificate[]) null);
                domains[author.ordinal()] = new ProtectionDomain(source, null, this, null);
            }
        } catch (MalformedURLException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    /** Without a content, the class is read from its author's folder. */
    void add(String name, Author author, byte[] content) {
        authors.put(name, author);
        contents.put(name, content);
    }

    /** Has the class's coverage measured. */
    void measure(String name) {
        measured.add(name);
    }

    Set<String> measured() {
        return measured;
    }

    /** Null for a class of a library's or the JDK's. */
    Author authorOf(String name) {
        // A lambda's class is named after the one that it is in.
        int lambda = name.indexOf("$$Lambda");
        return authors.get(lambda < 0 || authors.containsKey(name) ? name : name.substring(0, lambda));
    }

    byte[] read(String name) throws IOException {
        if (contents.get(name) != null) return contents.get(name);
        try (InputStream file = new FileInputStream(folder(authors.get(name)) + name.replace('.', '/') + ".class")) {
            return file.readAllBytes();
        }
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        Author author = authors.get(name);
        if (author == null) return super.loadClass(name, resolve);
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            if (loaded != null) return loaded;
            try {
                byte[] bytes = measured.contains(name) ? Coverage.instrument(name, read(name)) : read(name);
                return defineClass(name, bytes, 0, bytes.length, domains[author.ordinal()]);
            } catch (IOException unreadable) {
                throw new ClassNotFoundException(name, unreadable);
            }
        }
    }

    // With these, a submission could turn off the assert statements of tests that are not yet loaded.

    @Override
    public void setDefaultAssertionStatus(boolean enabled) {}

    @Override
    public void setPackageAssertionStatus(String name, boolean enabled) {}

    @Override
    public void setClassAssertionStatus(String name, boolean enabled) {}

    @Override
    public void clearAssertionStatus() {}

    private static String folder(Author author) {
        return "/skep/code/" + author.ordinal() + "/";
    }
}
