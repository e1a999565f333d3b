package skep.protocol;

import java.lang.reflect.InvocationTargetException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import skep.guest.Channel;

/** Ends a protocol's cell, whatever threads it has, and tells the supervisor why. */
final class Crash implements Thread.UncaughtExceptionHandler {
    private static final int REASON_CHARS = 300;

    /** The launcher's handler, which prints a stack trace and notes a full heap. */
    private static Thread.UncaughtExceptionHandler printer;

    private Crash() {}

    static void onErrorInAnyThread() {
        printer = Thread.getDefaultUncaughtExceptionHandler();
        Thread.setDefaultUncaughtExceptionHandler(new Crash());
    }

    @Override
    public void uncaughtException(Thread thread, Throwable thrown) {
        if (thrown instanceof Error) of(thrown);
        else printer.uncaughtException(thread, thrown);
    }

    static void of(Throwable thrown) {
        try {
            printer.uncaughtException(Thread.currentThread(), thrown);
            boolean isWrapper = thrown instanceof InvocationTargetException || thrown instanceof ExceptionInInitializerError;
            String text = (isWrapper && thrown.getCause() != null ? thrown.getCause() : thrown).toString();
            byte[] reason = text.substring(0, Math.min(text.length(), REASON_CHARS)).getBytes(StandardCharsets.UTF_8);
            // A frame of its own, since another thread may hold the wire.
            ByteBuffer frame = ByteBuffer.allocate(Wire.HEADER_BYTES + reason.length);
            Channel.ROLE.send(Wire.header(frame, Wire.FAILING, 0, 0, 0, reason.length).put(reason).array());
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }
}
