package skep.plugin;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Constructor;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import skep.wire.ServiceFile;

/** Finds the class of a plugin, and its constructor. */
final class Finder {
    private final ClassLoader loader;
    private final List<String> classPath;

    Finder(ClassLoader loader, List<String> classPath) {
        this.loader = loader;
        this.classPath = classPath;
    }

    Class<?> load(String name) throws ReflectiveOperationException {
        try {
            return Class.forName(name, false, loader);
        } catch (ClassNotFoundException absent) {
            throw new ReflectiveOperationException("the plugin has no class " + name);
        }
    }

    /** The class that is named; else the one in {@code META-INF/services}; else the only one that fits. */
    Class<?> implementation(Class<?> api, String name, Set<String> hostClasses) throws ReflectiveOperationException {
        if (name != null || !Modifier.isAbstract(api.getModifiers()) && !hostClasses.contains(api.getName())) {
            Class<?> named = name == null ? api : load(name);
            if (fits(named, api)) return named;
            throw new ReflectiveOperationException(named.getName() + " is not a class that implements "
                    + api.getName());
        }
        Set<String> names;
        try {
            names = candidates(api, hostClasses);
        } catch (IOException failure) {
            throw new ReflectiveOperationException("the plugin cannot be read: " + failure.getMessage());
        }
        if (names.size() == 1) return implementation(api, names.iterator().next(), hostClasses);
        if (names.isEmpty()) {
            throw new ReflectiveOperationException("no class of the plugin implements " + api.getName());
        }
        throw new ReflectiveOperationException("several classes implement " + api.getName() + ": " + names
                + "; name one");
    }

    /** The one with the most parameters, all of which are among the host's services. */
    static Constructor<?> constructor(Class<?> type, Set<String> services) throws ReflectiveOperationException {
        Constructor<?> best = null;
        Constructor<?>[] all;
        try {
            all = type.getDeclaredConstructors();
        } catch (NoClassDefFoundError absent) {
            throw new ReflectiveOperationException(type.getName() + " needs " + absent.getMessage()
                    + ", which neither it nor the host has given");
        }
        for (Constructor<?> each : all) {
            boolean isServed = true;
            for (Class<?> parameter : each.getParameterTypes()) isServed &= services.contains(parameter.getName());
            if (isServed && (best == null || each.getParameterCount() > best.getParameterCount())) best = each;
        }
        if (best != null && best.trySetAccessible()) return best;
        throw new ReflectiveOperationException(type.getName()
                + " has no constructor that takes only the host's services, which are " + services);
    }

    /** Those of the first jar or folder that has any, since the later ones are its libraries. */
    private Set<String> candidates(Class<?> api, Set<String> hostClasses) throws IOException {
        List<List<String>> entries = new ArrayList<>();
        for (String entry : classPath) {
            List<String> files = new ArrayList<>();
            list(entry, files);
            entries.add(files);
            if (!files.contains(ServiceFile.path(api))) continue;
            try (InputStream listing = loader.getResourceAsStream(ServiceFile.path(api))) {
                return new TreeSet<>(ServiceFile.read(listing));
            }
        }
        Set<String> names = new TreeSet<>();
        for (int i = 0; i < entries.size() && names.isEmpty(); i++) {
            for (String file : entries.get(i)) {
                if (!file.endsWith(".class") || file.contains("-")) continue;
                String name = file.substring(0, file.length() - ".class".length()).replace('/', '.');
                try {
                    if (!hostClasses.contains(name) && fits(Class.forName(name, false, loader), api)) names.add(name);
                } catch (ClassNotFoundException | LinkageError incomplete) {
                    // It needs a class that is not here, so it is not the one.
                }
            }
        }
        return names;
    }

    private static boolean fits(Class<?> type, Class<?> api) {
        return api.isAssignableFrom(type)
                && !Modifier.isAbstract(type.getModifiers())
                && !type.isEnum()
                && (type.getEnclosingClass() == null || Modifier.isStatic(type.getModifiers()) && type.isMemberClass());
    }

    private static void list(String entry, List<String> files) throws IOException {
        if (new File(entry).isDirectory()) {
            walk(new File(entry), "", files);
            return;
        }
        try (ZipFile jar = new ZipFile(entry)) {
            for (ZipEntry file : Collections.list(jar.entries())) files.add(file.getName());
        }
    }

    private static void walk(File folder, String prefix, List<String> files) {
        for (File file : folder.listFiles()) {
            if (file.getName().endsWith(".class") || !file.isDirectory()) {
                files.add(prefix + file.getName());
            } else {
                walk(file, prefix + file.getName() + "/", files);
            }
        }
    }
}
