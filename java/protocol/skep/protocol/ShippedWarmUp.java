package skep.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** Takes the {@link Shipped} protocols through a question, on a node that there is not. */
final class ShippedWarmUp {
    private static final String ID = "0".repeat(64);
    private static final String SETUP = ("node sample " + ID + " 1 part @Pathfinder capsule @Tree$Beacon"
                    + " capsule @Pathfinder$ToServer capsule @Pathfinder$ToAll capsule @Pathfinder$Request"
                    + " capsule @Pathfinder$Response capsule @Pathfinder$RollCall capsule @Pathfinder$Member"
                    + " part skep.ask.Ask companion 0 capsule skep.ask.Ask$Over")
            .replace("@", "skep.pathfinder.");
    // The places of capsule types in the setup.
    private static final int BEACON = 0, TO_SERVER = 1, REQUEST = 3, RESPONSE = 4, OVER = 7;
    /** The launcher has written this, with the class {@code Hello}. */
    private static final Path SAMPLE_JAR = Path.of("samples.jar").toAbsolutePath();

    private ShippedWarmUp() {}

    /** Stands for the program of a question. */
    public static void main(String[] args) {}

    static void run(boolean withThreads) throws Throwable {
        Shipped.warmed.sampleResources.put("question", "1\0word".getBytes(UTF_8));
        answer(true, withThreads);
        answer(false, withThreads);
        Program.run(List.of("", ShippedWarmUp.class.getName(), "word").iterator());
        try (URLClassLoader loader = Shipped.warmed.beneath(SAMPLE_JAR)) {
            if (Files.exists(SAMPLE_JAR)) loader.loadClass("Hello");
        }
    }

    private static void answer(boolean isServer, boolean withThreads) throws Exception {
        Dispatcher dispatcher = new Dispatcher(Arrays.asList(SETUP.split(" ")).iterator(), Shipped.warmed);
        ByteBuffer frame = WarmUp.start(dispatcher, withThreads);
        if (isServer) Wire.header(frame, Wire.OPENED, 0, 1, 0, 0);
        for (int link = 0; link < 2; link++) {
            // From the root, and from a node one link deep.
            Wire.header(frame, Wire.CAPSULE, BEACON, link, 1, 36).putLong(2).putLong(1).putInt(link).putLong(2).putLong(0);
        }
        Wire.header(frame, Wire.PIECE, 0, 1, 1, 1).put((byte) 'x');
        Wire.header(frame, Wire.OUTCOME, 0, 0, 1, 3).put("ok ".getBytes(UTF_8));
        if (isServer) {
            Wire.header(frame, Wire.MESSAGE, 0, 1, 0, ID.length() + Integer.BYTES).put(ID.getBytes(UTF_8)).putInt(1);
        } else {
            // Zeros are a capsule of any type, with empty arrays.
            for (int kind : new int[] {TO_SERVER, REQUEST, RESPONSE, OVER}) {
                Wire.header(frame, Wire.CAPSULE, kind, 1, 2, 16).put(new byte[16]);
            }
        }
        WarmUp.finish(dispatcher, frame);
    }
}
