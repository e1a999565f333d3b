package skep.wire;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** A file in {@code META-INF/services}, as {@code ServiceLoader} defines it. */
public final class ServiceFile {
    private static final int MAX_BYTES = 64 << 10;

    private ServiceFile() {}

    public static String path(Class<?> service) {
        return "META-INF/services/" + service.getName();
    }

    /** The names of the classes, each once. */
    public static List<String> read(InputStream file) throws IOException {
        byte[] bytes = file.readNBytes(MAX_BYTES + 1);
        if (bytes.length > MAX_BYTES) throw new IOException("its list of services is over " + MAX_BYTES + " bytes");
        Set<String> names = new LinkedHashSet<>();
        for (String line : new String(bytes, StandardCharsets.UTF_8).split("[\r\n]")) {
            names.add(line.replace("\ufeff", "").split("#", -1)[0].strip());
        }
        names.remove("");
        return new ArrayList<>(names);
    }
}
