package skep.compiler;

import java.io.File;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Recent results, by the whole text of all that they were made from. */
final class Memo {
    private static final long MAX_BYTES = 8 << 20;
    /** A template is replaced when a jar changes, but not when a file in a folder does. */
    private static final boolean LIBRARIES_ARE_FIXED =
            Stream.of(System.getProperty("java.class.path").split(File.pathSeparator)).noneMatch(path -> new File(path).isDirectory());

    /** The one used longest ago is first. */
    private final Map<List<String>, List<Reply.ClassFile>> results = new LinkedHashMap<>(16, 0.75f, true);
    private long bytes;

    /** Null if there is none. */
    List<Reply.ClassFile> get(List<String> inputs) {
        return results.get(inputs);
    }

    void put(List<String> inputs, List<Reply.ClassFile> result) {
        if (!LIBRARIES_ARE_FIXED || results.putIfAbsent(inputs, result) != null) return;
        bytes += size(inputs, result);
        for (var entries = results.entrySet().iterator(); bytes > MAX_BYTES; entries.remove()) {
            var oldest = entries.next();
            bytes -= size(oldest.getKey(), oldest.getValue());
        }
    }

    void clear() {
        results.clear();
        bytes = 0;
    }

    private static long size(List<String> inputs, List<Reply.ClassFile> result) {
        long size = 0;
        for (String input : inputs) size += 64 + 2L * input.length();
        for (Reply.ClassFile file : result) size += 256 + file.bytes().length;
        return size;
    }
}
