package skep.protocol;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.ThreadFactory;

/** Only what has run in the template is fast in a cell, so this runs a protocol that has no node. */
final class WarmUp {
    private static final int CAPSULES = 20;
    private static final String SETUP = "node sample 00 1 part skep.protocol.WarmUp$Sample"
            + " capsule skep.protocol.WarmUp$Probe file sensor /sensor";

    private WarmUp() {}

    static void run(boolean withThreads) throws Exception {
        Dispatcher dispatcher = new Dispatcher(Arrays.asList(SETUP.split(" ")).iterator(), WarmUp.class.getClassLoader());
        ByteBuffer frame = start(dispatcher, withThreads);
        Wire.header(frame, Wire.OPENED, 0, 1, 0, 0);
        Wire.header(frame, Wire.MESSAGE, 0, 1, 0, 0);
        // Zeros are a capsule of any type, with empty arrays.
        byte[] body = new byte[64];
        for (int i = 1; i <= CAPSULES; i++) Wire.header(frame, Wire.CAPSULE, 0, i % 2, i, body.length).put(body);
        Wire.header(frame, Wire.CLOSED, 0, 1, 0, 0);
        finish(dispatcher, frame);
    }

    /** Begins a frame that starts a protocol with two neighbours. A template can have no thread but its own. */
    static ByteBuffer start(Dispatcher dispatcher, boolean withThreads) {
        ThreadFactory none = task -> null;
        if (!withThreads) dispatcher.node.timers.setThreadFactory(none);
        ByteBuffer frame = ByteBuffer.allocate(4096);
        byte[] neighbour = {'0', ' ', 'a'};
        for (int link = 0; link < 2; link++) {
            Wire.header(frame, Wire.NEIGHBOUR, 0, link, 0, neighbour.length).put(neighbour);
            Wire.header(frame, Wire.LINK_UP, 0, link, 0, 0);
        }
        return Wire.header(frame, Wire.START, 0, 0, 0, 0);
    }

    static void finish(Dispatcher dispatcher, ByteBuffer frame) {
        dispatcher.handle(frame.flip());
        dispatcher.node.timers.shutdownNow();
    }

    static final class Sample extends Protocol {
        @Override
        protected void start() {
            node().every(Duration.ofSeconds(1), () -> node().file("sensor"));
            node().after(Duration.ofSeconds(1), () -> node().sessions()).cancel(false);
        }

        @Override
        protected void message(Session session, byte[] message) {
            session.send(message);
            node().multicast(new Probe(true, 1, 2, 3, node().name(), message, new int[] {4}));
        }
    }

    record Probe(boolean a, int b, long c, double d, String e, byte[] f, int[] g) implements Capsule<Sample> {
        @Override
        public void arrive(Sample sample, Arrival arrival) {
            arrival.forward(this, sample.node().neighbour(b).orElseThrow());
            arrival.returnToSource(this);
            arrival.multicast(this);
        }
    }
}
