import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Set;
import java.util.TreeSet;

/**
 * The installed packages, or only those that the arguments name. The fact {@code packages} is a
 * command that prints a line for each: its name, a space and its version. It may add dpkg's status.
 */
public final class Packages {
    public static void main(String[] args) throws Exception {
        Set<String> wanted = new TreeSet<>(Arrays.asList(args));
        Set<String> missing = new TreeSet<>(wanted);
        StringBuilder answer = new StringBuilder();
        for (String line : Files.readAllLines(Path.of("packages"))) {
            String[] fields = line.split(" ");
            // dpkg also lists what has been removed.
            boolean isRemoved = line.endsWith(" config-files") || line.endsWith(" not-installed");
            if (fields.length < 2 || isRemoved || !wanted.isEmpty() && !wanted.contains(fields[0])) continue;
            missing.remove(fields[0]);
            answer.append(fields[0]).append(' ').append(fields[1]).append('\n');
        }
        for (String name : missing) answer.append(name).append(" is not installed\n");
        System.out.print(answer);
    }
}
