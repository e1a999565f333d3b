package skep.protocol;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Map;
import skep.guest.Channel;

/** The main class of a protocol's cell. It is of no use to authors. */
public final class Launcher {
    private static final int WARM_UP_ROUNDS = 300;

    private Launcher() {}

    /** The first argument says what the cell is for. Without any, this is the template's rehearsal. */
    public static void main(String[] setup) throws Throwable {
        Iterator<String> words = Arrays.asList(setup).iterator();
        switch (words.hasNext() ? words.next() : "") {
            case "protocol" -> serve(words, ClassLoader.getSystemClassLoader());
            case "protocol-with-shipped" -> serve(words, Shipped.forProtocol());
            case "program" -> Program.run(words);
            case "check" -> Check.run(words);
            default -> warmUp(true);
        }
    }

    private static void serve(Iterator<String> words, ClassLoader loader) {
        Crash.onErrorInAnyThread();
        try {
            Dispatcher dispatcher = new Dispatcher(words, loader);
            dispatcher.wire.order(Wire.READY, 0, 0, 0, Wire.NOTHING);
            ByteBuffer frame = ByteBuffer.allocate(Wire.FRAME_BYTES);
            for (int length; (length = Channel.ROLE.receive(frame.array())) >= 0; ) {
                dispatcher.handle(frame.clear().limit(length));
            }
            Runtime.getRuntime().halt(0);
        } catch (Exception | Error fatal) {
            Crash.of(fatal);
        }
    }

    /** Runs in the template. */
    public static void warm(Map<String, byte[]> samples) throws Throwable {
        Shipped.warmed = new Shipped(samples);
        for (int round = 0; round < WARM_UP_ROUNDS; round++) warmUp(false);
    }

    /** Runs in the template, after its last collection. */
    public static void settle(Map<String, byte[]> samples) throws Throwable {
        warmUp(false);
    }

    public static void rehearse(Map<String, byte[]> samples) {}

    private static void warmUp(boolean withThreads) throws Throwable {
        WarmUp.run(withThreads);
        ShippedWarmUp.run(withThreads);
    }
}
