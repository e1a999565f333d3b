package skep.wire;

/** What one side says of an exception. Any part may be null, and none is to be believed. */
public record Thrown(String className, String message, String trace) {
    public Thrown {
        className = cut(className);
        message = cut(message);
        trace = cut(trace);
    }

    /** Tells the other side that it may not do what it asked. */
    public static Thrown refusal(String message) {
        return new Thrown(SecurityException.class.getName(), message, null);
    }

    /** What the host's own code threw stays with the host. */
    static Thrown of(BadValue bad, Peer sender) {
        Throwable root = bad;
        for (int i = 0; i < Format.MAX_DEPTH && root.getCause() != null; i++) root = root.getCause();
        return new Thrown(BadValue.class.getName(),
                root == bad || sender.isHost ? bad.getMessage() : bad.getMessage() + " (" + root + ")", null);
    }

    boolean isBadValue() {
        return BadValue.class.getName().equals(className);
    }

    public boolean isRefusal() {
        return SecurityException.class.getName().equals(className);
    }

    /** With no character that could move a terminal's cursor or forge a line of a log. */
    public static String printable(String text) {
        boolean isPlain = text != null;
        for (int i = 0; isPlain && i < text.length(); i++) isPlain = text.charAt(i) >= ' ' && text.charAt(i) <= '~';
        return isPlain ? text : String.valueOf(text).replaceAll("[\\p{C}\\p{Zl}\\p{Zp}]", "\ufffd");
    }

    static String cut(String text) {
        return text == null || text.length() <= Format.MAX_EXPLANATION
                ? text : text.substring(0, Format.MAX_EXPLANATION);
    }
}
