import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.TreeSet;

/** The ports that are listened on, and by which programs. The fact {@code sockets} is the list of that name. */
public final class Ports {
    public static void main(String[] args) throws Exception {
        Set<String> ports = new TreeSet<>();
        for (String line : Files.readAllLines(Path.of("sockets"))) {
            String[] fields = line.split("\t", -1);
            if (fields[1].equals("listen")) ports.add((fields[0] + " " + fields[2] + " " + fields[6]).strip());
        }
        for (String port : ports) System.out.println(port);
    }
}
