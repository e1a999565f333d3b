package skep.tester;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Keeps the course's files in the work directory as they are.
 *
 * <p>They are read-only, so a plain write is refused. But the submission owns them as much as the
 * tests do, and could change their modes or replace them. Either moves a file's time of change,
 * which only the kernel sets, so that cannot be covered up. A folder could be swapped and swapped
 * back, so the files are also checked before each move that the submission makes.
 */
final class Fixtures {
    private static final Map<Path, Map<String, Object>> STAMPS = new LinkedHashMap<>();
    private static String changed;

    private Fixtures() {}

    static void protect(List<String> names) throws IOException {
        Path last = null;
        for (String name : names) {
            last = Files.setPosixFilePermissions(Path.of(name), PosixFilePermissions.fromString("r--r--r--"));
            STAMPS.put(last, stamp(last));
        }
        if (last != null) awaitTick(last);
    }

    /** Runs in the template. */
    static void warm() throws IOException {
        Path file = Files.writeString(Path.of("fixture"), "");
        protect(List.of(file.toString()));
        check();
        STAMPS.clear();
        Files.delete(file);
    }

    /** The first file that was found changed, or null. */
    static synchronized String check() {
        for (var file : STAMPS.entrySet()) {
            if (changed == null && !isSame(file.getKey(), file.getValue())) changed = file.getKey().toString();
        }
        return changed;
    }

    /** Whether the file that an exception names is one of them. */
    static boolean has(String name) {
        for (Path path : STAMPS.keySet()) {
            if (name.equals(path.toString()) || name.endsWith("/" + path)) return true;
        }
        return false;
    }

    /** A file system's clock is coarse, and a change within the same tick would not show. */
    private static void awaitTick(Path last) throws IOException {
        Path probe = Path.of(".");
        FileTime modified = Files.getLastModifiedTime(probe);
        do {
            Files.setLastModifiedTime(probe, modified);
        } while (((FileTime) stamp(probe).get("ctime")).compareTo((FileTime) STAMPS.get(last).get("ctime")) <= 0);
    }

    private static boolean isSame(Path path, Map<String, Object> before) {
        try {
            return stamp(path).equals(before);
        } catch (IOException gone) {
            return false;
        }
    }

    private static Map<String, Object> stamp(Path path) throws IOException {
        return Files.readAttributes(path, "unix:ino,ctime", LinkOption.NOFOLLOW_LINKS);
    }
}
