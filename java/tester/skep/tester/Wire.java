package skep.tester;

import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import skep.guest.Channel;

/** The tester's frames: a letter, and then fields of text that each end in NUL. */
final class Wire {
    // Made in advance, since the heap may be full when one is needed.
    static final byte[] DONE = {'E'};
    static final byte[] FLOODED = {'L'};
    static final byte[] RETIRED = {'R'};
    private static final byte[] OUT_OF_MEMORY = {'M'};
    private static final String NO_THREAD = new String("unable to create native thread");
    private static final int MAX_FIELD = 8 << 10;

    private Wire() {}

    static void send(char kind, String... fields) {
        for (int at = 0; at < fields.length; at++) {
            if (fields[at].length() > MAX_FIELD) fields[at] = fields[at].substring(0, MAX_FIELD) + "…";
        }
        sendWhole(kind, fields);
    }

    static void sendWhole(char kind, String... fields) {
        StringBuilder frame = new StringBuilder().append(kind);
        for (String field : fields) frame.append(field.replace('\0', '\ufffd')).append('\0');
        Channel.ROLE.send(frame.toString().getBytes(StandardCharsets.UTF_8));
    }

    /** The unique ids and the keys of the tests that this cell is not to run. */
    static Set<String> askWhatToLeaveOut() {
        send('P');
        byte[] ids = Channel.ROLE.receive();
        if (ids == null || ids.length == 0) return new HashSet<>();
        return new HashSet<>(List.of(new String(ids, StandardCharsets.UTF_8).split("\0")));
    }

    /** Ends the cell, whatever threads and shutdown hooks the tests have left. */
    static void end(byte[] reason) {
        Channel.ROLE.send(reason);
        Runtime.getRuntime().halt(0);
    }

    static void endIfOutOfMemory(Throwable thrown) {
        if (thrown.getClass() != OutOfMemoryError.class) return;
        if (thrown.getMessage() == null || !thrown.getMessage().startsWith(NO_THREAD)) end(OUT_OF_MEMORY);
    }
}
