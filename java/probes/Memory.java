import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Memory and swap in use. The fact {@code memory} is {@code /proc/meminfo}. */
public final class Memory {
    public static void main(String[] args) throws Exception {
        List<String> lines = Files.readAllLines(Path.of("memory"));
        System.out.println("memory " + used(lines, "MemTotal:", "MemAvailable:") + ", swap " + used(lines, "SwapTotal:", "SwapFree:"));
    }

    private static String used(List<String> lines, String totalKey, String freeKey) {
        long total = kibibytes(lines, totalKey);
        return (total - kibibytes(lines, freeKey)) / 1024 + " of " + total / 1024 + " MiB used";
    }

    private static long kibibytes(List<String> lines, String key) {
        for (String line : lines) {
            if (line.startsWith(key)) return Long.parseLong(line.substring(key.length()).replace("kB", "").strip());
        }
        throw new IllegalArgumentException("the fact memory has no " + key);
    }
}
