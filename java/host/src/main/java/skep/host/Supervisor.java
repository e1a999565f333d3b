package skep.host;

import java.util.List;
import skep.wire.Scalar;

/** One plugin's supervisor, in the child process. Its other side is the plugin crate's {@code java} module. */
interface Supervisor {
    record File(String path, byte[] bytes) {}

    record Source(String name, String text) {}

    /** The host's {@code classes} come first on the class path, and its {@code fallbacks} last. */
    record Code(List<String> classPath, List<Source> sources, List<File> classes, List<File> fallbacks) {}

    /** The file of the channel's memory, and whether anyone looks at events. */
    record Started(String memory, boolean isWatched) {}

    void warm(List<String> options);

    Started start(List<String> options, Code code, String trace, boolean hasVeto, List<String> eventNames,
            boolean collectsOutput);

    /** Returns why the event must not happen, or null. */
    String submit(String name, List<Scalar> arguments);

    List<Denial> denials();

    List<Denial> denialsSince(long epochMicroseconds);

    /** Waits for the cell to end, and kills it after so many milliseconds. */
    Report finish(int grace);
}
