package skep.tester;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TimeZone;

/**
 * Notices when a submission has changed what the whole JVM shares. The tests that remain then get a
 * fresh cell. Undoing the change would not do, since the submission's own classes may rely on it.
 */
final class SharedState {
    /** From before the submission's first such call. */
    private static List<Object> original;
    private static boolean isChangedForGood;

    private SharedState() {}

    /** Before a call whose effect shows in a snapshot. It may set what is already so. */
    static synchronized void mayChange() {
        if (original == null) original = snapshot();
    }

    /** Before any other. */
    static synchronized void changeForGood() {
        isChangedForGood = true;
    }

    /** After each test. */
    static synchronized boolean isChanged() {
        List<Object> before = original;
        original = null;
        if (isChangedForGood || before == null) return isChangedForGood;
        List<Object> now = snapshot();
        for (int at = 0; at < now.size(); at++) {
            // The submission's own objects could claim to be equal to anything.
            Object old = before.get(at);
            boolean isValue = old instanceof Locale || old instanceof String || old instanceof Map;
            if (isValue ? !old.equals(now.get(at)) : old != now.get(at)) return true;
        }
        return false;
    }

    private static List<Object> snapshot() {
        TimeZone zone = TimeZone.getDefault();
        return Arrays.asList(zone.getClass(), zone.getID() + zone.getRawOffset(), Locale.getDefault(),
                Locale.getDefault(Locale.Category.FORMAT), Locale.getDefault(Locale.Category.DISPLAY), System.in, System.out,
                System.err, Thread.getDefaultUncaughtExceptionHandler(), new HashMap<>(System.getProperties()));
    }
}
