package skep.host;

import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import skep.wire.Transport;
import skep.wire.Yielder;

/**
 * The supervisor's end of a channel, as the {@code channel} crate lays it out. One thread may send
 * while another receives. The plugin may write anywhere in the memory, so a frame is copied
 * before it is looked at.
 */
final class Rings implements Transport {
    private static final VarHandle COUNTER =
            MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
    private static final int RING_BYTES = 256 << 10;
    private static final int OUT_RING = 4096;
    private static final int IN_RING = OUT_RING + RING_BYTES;
    // Each ring's counters: bytes written, bytes read, and whether its reader or its writer sleeps.
    private static final int OUT_WRITTEN = 0;
    private static final int OUT_READ = 128;
    private static final int OUT_READER_SLEEPS = 256;
    private static final int OUT_WRITER_SLEEPS = 384;
    private static final int IN_WRITTEN = 512;
    private static final int IN_READ = 640;
    private static final int IN_READER_SLEEPS = 768;
    private static final int IN_WRITER_SLEEPS = 896;

    private static final long SPIN_NANOS = 100_000;
    /** After this long, the other end may be waiting for this very processor. */
    private static final long YIELD_NANOS = 2_000;
    private static final int LOOKS_PER_CLOCK_READING = 16;
    private static final int MAX_WAITS_PER_SPIN = 64;

    private final ByteBuffer memory;
    private final Waiter sender;
    private final Waiter receiver;
    private long written;
    private long roomUntil = RING_BYTES;
    private long read;
    private volatile boolean isClosed;

    Rings(Path file, SocketChannel outBell, SocketChannel inBell) throws IOException {
        try (FileChannel opened = FileChannel.open(file, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            memory = opened.map(FileChannel.MapMode.READ_WRITE, 0, IN_RING + RING_BYTES);
        }
        sender = new Waiter(new Doorbell(outBell), OUT_READ, OUT_WRITER_SLEEPS, OUT_READER_SLEEPS);
        receiver = new Waiter(new Doorbell(inBell), IN_WRITTEN, IN_READER_SLEEPS, IN_WRITER_SLEEPS);
    }

    /** May be called from any thread. */
    void close() {
        isClosed = true;
        sender.bell.close();
        receiver.bell.close();
    }

    @Override
    public void send(byte[] frame, int bytes) {
        long end = written + Integer.BYTES + bytes;
        // A reader that lies here only spoils what it reads.
        if (end > roomUntil) roomUntil = Math.min(sender.await(end - RING_BYTES, false), written) + RING_BYTES;
        put(sender.length.putInt(0, bytes).array(), Integer.BYTES);
        put(frame, bytes);
        COUNTER.setVolatile(memory, OUT_WRITTEN, written);
        sender.wakeOtherEnd();
    }

    @Override
    public boolean awaitFrame() {
        return receiver.await(read + 1, true) > read;
    }

    @Override
    public int receive(byte[] frame) {
        if (isClosed) throw new Lost(Lost.Cause.CLOSED);
        long ready = receiver.await(read + 1, false) - read;
        get(receiver.length.array(), Integer.BYTES);
        int bytes = receiver.length.getInt(0);
        // A frame this short is sent in one piece.
        if (bytes < 0 || bytes > FRAME_BYTES || ready < Integer.BYTES + bytes || ready > RING_BYTES) {
            throw new Lost(Lost.Cause.BROKEN);
        }
        get(frame, bytes);
        COUNTER.setVolatile(memory, IN_READ, read);
        receiver.wakeOtherEnd();
        return bytes;
    }

    private void put(byte[] bytes, int count) {
        int at = (int) written & RING_BYTES - 1;
        int beforeWrap = Math.min(count, RING_BYTES - at);
        memory.put(OUT_RING + at, bytes, 0, beforeWrap).put(OUT_RING, bytes, beforeWrap, count - beforeWrap);
        written += count;
    }

    private void get(byte[] bytes, int count) {
        int at = (int) read & RING_BYTES - 1;
        int beforeWrap = Math.min(count, RING_BYTES - at);
        memory.get(IN_RING + at, bytes, 0, beforeWrap).get(IN_RING, bytes, beforeWrap, count - beforeWrap);
        read += count;
    }

    private long load(int counter) {
        return (long) COUNTER.getVolatile(memory, counter);
    }

    /** How one direction waits for a counter that the plugin raises: it spins briefly, and then sleeps. */
    private final class Waiter {
        final Doorbell bell;
        final ByteBuffer length = ByteBuffer.allocate(Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        private final Yielder yielder = new Yielder();
        private final int counter;
        private final int sleeps;
        private final int otherEndSleeps;
        private int waits;
        private int waitsPerSpin = 1;

        Waiter(Doorbell bell, int counter, int sleeps, int otherEndSleeps) {
            this.bell = bell;
            this.counter = counter;
            this.sleeps = sleeps;
            this.otherEndSleeps = otherEndSleeps;
        }

        void wakeOtherEnd() {
            if (load(otherEndSleeps) != 0 && (long) COUNTER.getAndSet(memory, otherEndSleeps, 0L) != 0) bell.ring();
        }

        /** Returns the counter once it has reached {@code least}, or sooner for an interrupt if that may end it. */
        long await(long least, boolean isInterruptible) {
            long value = load(counter);
            if (value < least && ++waits >= waitsPerSpin) value = spin(least);
            return value < least ? sleep(least, isInterruptible) : value;
        }

        /** While spinning does not pay, as when the plugin's calls are long, it is tried ever more rarely. */
        private long spin(long least) {
            waits = 0;
            long value = load(counter);
            for (long began = System.nanoTime(), looks = 1; value < least; looks++) {
                if (looks % LOOKS_PER_CLOCK_READING == 0) {
                    long now = System.nanoTime();
                    if (now - began > SPIN_NANOS) break;
                    if (now - began > YIELD_NANOS) yielder.tryYield(now);
                }
                Thread.onSpinWait();
                value = load(counter);
            }
            waitsPerSpin = value < least ? Math.min(2 * waitsPerSpin, MAX_WAITS_PER_SPIN) : 1;
            return value;
        }

        private long sleep(long least, boolean isInterruptible) {
            boolean wasInterrupted = false;
            try {
                for (boolean isOpen = true; ; isOpen = bell.sleep()) {
                    long value = load(counter);
                    if (value >= least) return value;
                    COUNTER.setVolatile(memory, sleeps, 1L);
                    value = load(counter);
                    if (value >= least) {
                        COUNTER.setVolatile(memory, sleeps, 0L);
                        return value;
                    }
                    if (!isOpen) throw new Lost(Lost.Cause.CLOSED);
                    wasInterrupted |= Thread.interrupted();
                    if (wasInterrupted && isInterruptible) return value;
                }
            } finally {
                if (wasInterrupted) Thread.currentThread().interrupt();
            }
        }
    }
}
