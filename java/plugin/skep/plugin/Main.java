package skep.plugin;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A plugin's cell. It answers its host's calls until the channel is closed. */
public final class Main {
    private static final String CODE = "/skep/code/";
    private static final int WARM_UP_PLUGINS = 300;
    private static final int CALLS_PER_PLUGIN = 60;

    private static WarmUp rehearsal;

    private Main() {}

    public static void main(String[] arguments) throws IOException {
        if (rehearsal != null) {
            rehearsal.run();
        } else {
            List<String> classPath = new ArrayList<>();
            for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
                // The others are trusted libraries.
                if (entry.startsWith(CODE)) classPath.add(entry);
            }
            Guest guest = new Guest(new ChannelTransport(List.of()), ClassLoader.getSystemClassLoader(), classPath);
            if (!guest.run(true)) System.exit(1);
        }
        // The plugin's own threads do not keep its cell alive.
        System.exit(0);
    }

    /** Runs in the template. */
    public static void warm(Map<String, byte[]> samples) throws IOException, ReflectiveOperationException {
        WarmUp warmUp = new WarmUp(samples, CALLS_PER_PLUGIN);
        for (int i = 0; i < WARM_UP_PLUGINS; i++) warmUp.run();
    }

    /** Runs in the template, after its last collection. */
    public static void settle(Map<String, byte[]> samples) throws IOException, ReflectiveOperationException {
        new WarmUp(samples, CALLS_PER_PLUGIN).run();
    }

    /** Makes the next job a sample. */
    public static void rehearse(Map<String, byte[]> samples) throws IOException, ReflectiveOperationException {
        rehearsal = new WarmUp(samples, 1);
    }
}
