import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs the javac command afresh for each line of a file. A line is a folder for the results, then javac's arguments. */
public class FreshJavac {
    public static void main(String[] args) throws Exception {
        for (String line : Files.readAllLines(Path.of(args[0]))) {
            forgetNames();
            List<String> words = new ArrayList<>(List.of(line.split(" +")));
            Path results = Files.createDirectories(Path.of(words.remove(0)));
            words.addAll(0, List.of("-XDstringConcat=inline", "-proc:none", "-encoding", "UTF-8", "-cp", "/skep/none", "-Xlint:-path"));
            words.addAll(0, List.of("-d", Files.createDirectories(results.resolve("classes")).toString()));
            try (PrintWriter messages = new PrintWriter(Files.newBufferedWriter(results.resolve("messages")))) {
                int code = com.sun.tools.javac.Main.compile(words.toArray(new String[0]), messages);
                Files.writeString(results.resolve("code"), "" + code);
            }
        }
    }

    /** In one JVM, javac hands its table of names on to its next run, which a new process would not have. */
    static void forgetNames() throws Exception {
        var tables = Class.forName("com.sun.tools.javac.util.SharedNameTable").getDeclaredField("freelist");
        tables.setAccessible(true);
        tables.set(null, tables.getType().getMethod("nil").invoke(null));
    }
}
