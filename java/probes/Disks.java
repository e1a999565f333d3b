import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** How full each local file system is, as {@code df} counts it. The fact {@code disks} is the list of that name. */
public final class Disks {
    public static void main(String[] args) throws Exception {
        List<String> lines = Files.readAllLines(Path.of("disks"));
        for (String line : lines.subList(1, lines.size())) {
            String[] fields = line.split("\t");
            long used = Long.parseLong(fields[3]);
            long available = Long.parseLong(fields[4]);
            long percent = (long) Math.ceil(100.0 * used / Math.max(1, used + available));
            System.out.println(fields[0] + " " + percent + "% full, " + (available >> 20) + " MiB available, " + fields[1]);
        }
    }
}
