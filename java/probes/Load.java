import java.nio.file.Files;
import java.nio.file.Path;

/** The load average. The fact {@code load} is {@code /proc/loadavg}. */
public final class Load {
    public static void main(String[] args) throws Exception {
        String[] fields = Files.readString(Path.of("load")).split(" ");
        System.out.println("load " + fields[0] + " " + fields[1] + " " + fields[2]);
    }
}
