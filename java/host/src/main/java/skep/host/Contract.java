package skep.host;

import java.io.IOException;
import java.lang.reflect.Method;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import skep.wire.Opener;
import skep.wire.Operation;
import skep.wire.Reach;
import skep.wire.TypeOptions;
import skep.wire.Types;

/** What follows from a host's types, and so is the same for all plugins that have them. */
final class Contract {
    /** A class from each of the jars that Jackson's trees need, after that of the trees. */
    private static final List<String> JACKSON =
            List.of("com.fasterxml.jackson.core.TreeNode", "com.fasterxml.jackson.annotation.JsonProperty");

    final Types types;
    final ClassFiles classes;
    /** The host's jars that the cell needs besides. */
    final List<String> libraries = new ArrayList<>();
    /** The names of events that the host chose. */
    final List<String> chosenNames = new ArrayList<>();
    private final TypeOptions options;
    private final Map<Operation, String> events = new ConcurrentHashMap<>();
    /** For the place of each of the host's classes, whether it is on the plugin's class path too. */
    private final Map<CodeSource, Boolean> isShared = new HashMap<>();

    /** The first of {@code roots} is the plugin's type, and the others are those of the services. */
    Contract(List<Class<?>> roots, List<Class<?>> shared, TypeOptions options, List<String> classPath) {
        this.options = options;
        types = new Types(Types.Side.HOST, options);
        roots.forEach(types::remote);
        String obstacle = types.remote(roots.get(0)).standInObstacle();
        if (obstacle != null) throw new IllegalArgumentException(obstacle);
        Reach reach = new Reach(roots, types, type -> isInCell(type, classPath));
        for (Method method : reach.methods) {
            EventName chosen = method.getAnnotation(EventName.class);
            if (chosen != null) chosenNames.add(chosen.value());
        }
        if (reach.jsonNode != null) addJackson(reach.jsonNode);
        classes = new ClassFiles(reach, shared, options.handles().keySet(), type -> isInCell(type, classPath));
    }

    /** Whether it also holds for a plugin with this class path. */
    boolean fits(List<String> classPath) {
        for (Map.Entry<CodeSource, Boolean> known : isShared.entrySet()) {
            if (isAmong(known.getKey(), classPath) != known.getValue()) return false;
        }
        return true;
    }

    String eventOf(Operation operation) {
        return events.computeIfAbsent(operation, unknown -> {
            EventName chosen = operation.method.getAnnotation(EventName.class);
            String usual = operation.owner.getSimpleName() + "_" + operation.method.getName();
            // Java allows more in a name than a rule does.
            return chosen != null ? chosen.value() : usual.replaceAll("[^A-Za-z0-9_]", "_").replaceFirst("^_", "x_");
        });
    }

    Opener.Settings settings(boolean isConcurrent, String timeZone) {
        Map<String, Set<String>> handles = new HashMap<>();
        options.handles().forEach((type, methods) -> handles.put(type.getName(), methods));
        return new Opener.Settings(names(options.allowed()), handles, names(options.codecs()), options.copiedBack(),
                classes.names, isConcurrent, timeZone);
    }

    private static List<String> names(List<Class<?>> classes) {
        List<String> names = new ArrayList<>();
        for (Class<?> type : classes) names.add(type.getName());
        return names;
    }

    /** Only jars of Jackson's own are given. A jar with all of the host in it is not. */
    private void addJackson(Class<?> node) {
        List<Class<?>> parts = new ArrayList<>(List.of(node));
        try {
            for (String name : JACKSON) parts.add(Class.forName(name, false, node.getClassLoader()));
        } catch (ClassNotFoundException absent) {
            throw new IllegalArgumentException("the host lacks a part of Jackson: " + absent.getMessage());
        }
        for (Class<?> part : parts) {
            Path jar = pathOf(part.getProtectionDomain().getCodeSource());
            boolean isJacksons = jar != null && jar.toString().matches(".*/jackson-(databind|core|annotations)[^/]*");
            if (isJacksons) libraries.add(jar.toString());
        }
    }

    private boolean isInCell(Class<?> type, List<String> classPath) {
        CodeSource source = type.getProtectionDomain().getCodeSource();
        return source != null && isShared.computeIfAbsent(source, unknown -> isAmong(source, classPath));
    }

    private static boolean isAmong(CodeSource source, List<String> classPath) {
        Path path = pathOf(source);
        for (String entry : classPath) {
            try {
                if (path != null && Files.isSameFile(path, Path.of(entry))) return true;
            } catch (IOException absent) {
                // The supervisor reports that.
            }
        }
        return false;
    }

    /** Returns null unless it is a file or a folder. */
    private static Path pathOf(CodeSource source) {
        try {
            boolean isFile = source != null && source.getLocation() != null
                    && source.getLocation().getProtocol().equals("file");
            return isFile ? Path.of(source.getLocation().toURI()) : null;
        } catch (URISyntaxException | IllegalArgumentException malformed) {
            return null;
        }
    }
}
