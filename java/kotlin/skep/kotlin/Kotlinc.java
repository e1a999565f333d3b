package skep.kotlin;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import skep.compiler.Pack;
import skep.compiler.Reply;
import skep.compiler.Reply.Verdict;

/**
 * Runs {@code kotlinc} in this JVM, as Kotlin's own daemon does. Each job gets a new compiler, and
 * only the indexes of the JDK and of the libraries stay. It is called by reflection, so that skep
 * builds without Kotlin.
 */
final class Kotlinc {
    /** The compiler's jar, and then the libraries, of which Kotlin's own is the first. */
    private static final String[] JARS = System.getProperty("java.class.path").split(File.pathSeparator, 2);

    static {
        System.setProperty("kotlin.environment.keepalive", "true");
        System.setProperty("kotlin.colors.enabled", "false");
    }

    private Kotlinc() {}

    /** The items' names are those of request.rs. */
    static Reply compile(List<Pack.Item> request) throws IOException {
        Path job = Path.of(System.getProperty("java.io.tmpdir"), "job");
        try {
            Reply reply = compileIn(job, request);
            if (reply.verdict() != Verdict.ERRORS) return reply;
            // If an empty source fails too, the options or the libraries are at fault.
            List<Pack.Item> empty = new ArrayList<>(request);
            empty.removeIf(item -> !item.name().equals("option"));
            if (empty.isEmpty() && !JARS[1].contains(File.pathSeparator)) return reply;
            empty.add(new Pack.Item("name", "Empty.kt".getBytes(StandardCharsets.UTF_8)));
            empty.add(new Pack.Item("text", new byte[0]));
            Reply probed = compileIn(job.resolve("probe"), empty);
            return probed.verdict() == Verdict.COMPILED ? reply : new Reply(Verdict.SETUP, probed.messages());
        } catch (InvocationTargetException crash) {
            return Reply.of(crash.getCause());
        } catch (ReflectiveOperationException | LinkageError | StackOverflowError | OutOfMemoryError crash) {
            return Reply.of(crash);
        } finally {
            for (Path path : beneath(job, Comparator.reverseOrder())) Files.delete(path);
        }
    }

    private static Reply compileIn(Path job, List<Pack.Item> request) throws IOException, ReflectiveOperationException {
        Path classes = Files.createDirectories(job.resolve("classes"));
        List<String> arguments = new ArrayList<>();
        // A source's name may be any text, so it is saved under a number, with only its last step.
        Map<String, String> names = new LinkedHashMap<>();
        String classPath = JARS[1];
        String name = null;
        for (Pack.Item item : request) {
            switch (item.name()) {
                case "option" -> arguments.add(item.text());
                case "class-path" -> classPath = item.text();
                case "name" -> name = item.text();
                case "text" -> {
                    Path folder = Files.createDirectory(job.resolve("source" + names.size()));
                    names.put(Files.write(folder.resolve(name.substring(name.lastIndexOf('/') + 1)), item.content()).toString(), name);
                }
                default -> throw new IllegalArgumentException("a request has the unknown item " + item.name());
            }
        }
        // Scripts are the one kind of source that the compiler could run.
        arguments.addAll(List.of("-Xdisable-default-scripting-plugin", "-no-stdlib", "-no-reflect", "-classpath", classPath));
        arguments.addAll(List.of("-kotlin-home", Path.of(JARS[0]).getParent().getParent().toString(), "-d", classes.toString()));
        arguments.addAll(names.keySet());

        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        Object compiler = Class.forName("org.jetbrains.kotlin.cli.jvm.K2JVMCompiler").getConstructor().newInstance();
        Object code = compiler.getClass()
                .getMethod("exec", PrintStream.class, String[].class)
                .invoke(compiler, new PrintStream(printed, true, StandardCharsets.UTF_8), arguments.toArray(new String[0]));
        String messages = printed.toString(StandardCharsets.UTF_8);
        for (var saved : names.entrySet()) messages = messages.replace(saved.getKey(), saved.getValue());
        return switch (code.toString()) {
            case "OK" -> new Reply(Verdict.COMPILED, messages, read(classes));
            case "COMPILATION_ERROR" -> new Reply(Verdict.ERRORS, messages);
            case "OOM_ERROR" -> new Reply(Verdict.MEMORY, "");
            // kotlinc catches what it throws, and gives only the text.
            default -> new Reply(messages.contains("java.lang.StackOverflowError") ? Verdict.STACK : Verdict.CRASH, messages);
        };
    }

    private static List<Reply.ClassFile> read(Path classes) throws IOException {
        List<Reply.ClassFile> files = new ArrayList<>();
        for (Path path : beneath(classes, Comparator.naturalOrder())) {
            if (Files.isRegularFile(path)) files.add(new Reply.ClassFile(classes.relativize(path).toString(), "", Files.readAllBytes(path)));
        }
        return files;
    }

    private static List<Path> beneath(Path folder, Comparator<Path> order) throws IOException {
        try (Stream<Path> paths = Files.walk(folder)) {
            return paths.sorted(order).toList();
        }
    }
}
