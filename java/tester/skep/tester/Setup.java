package skep.tester;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What the supervisor's first frame asks of a cell. {@code junit/setup.rs} writes it. */
final class Setup {
    final Loader loader = new Loader();
    /** The classes in which JUnit is to look for tests. */
    final List<String> selected = new ArrayList<>();
    /** The files in the work directory that must stay as they are. */
    final List<String> fixtures = new ArrayList<>();
    /** For a cell that only works out coverage: the probes that tests reached, by class. */
    final Map<String, byte[]> probes = new HashMap<>();
    long outputLimit = Long.MAX_VALUE;
    boolean needsAgent;

    /** Each item is a letter, and then a name and a content that follow their 32-bit lengths. */
    static Setup read(byte[] frame) {
        Setup setup = new Setup();
        for (ByteBuffer rest = ByteBuffer.wrap(frame); rest.hasRemaining(); ) {
            char kind = (char) rest.get();
            String name = new String(next(rest), StandardCharsets.UTF_8);
            byte[] content = next(rest);
            switch (kind) {
                case 't' -> setup.loader.add(name, Loader.Author.COURSE, content);
                case 'p' -> setup.loader.add(name, Loader.Author.PROVIDED, null);
                case 'g' -> setup.loader.add(name, Loader.Author.GUEST, null);
                case 'c' -> setup.loader.measure(name);
                case 's' -> setup.selected.add(name);
                case 'f' -> setup.fixtures.add(name);
                case 'v' -> setup.probes.put(name, content);
                case 'o' -> setup.outputLimit = Long.parseLong(name);
                case 'a' -> setup.needsAgent = true;
                default -> throw new IllegalArgumentException("unknown item in the setup");
            }
        }
        return setup;
    }

    private static byte[] next(ByteBuffer rest) {
        byte[] bytes = new byte[rest.getInt()];
        rest.get(bytes);
        return bytes;
    }
}
