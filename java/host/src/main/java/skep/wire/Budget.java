package skep.wire;

/** What is left of one message's size and depth. */
final class Budget {
    private long limit;
    private long left;
    private int depth;
    private int keyDepth;

    void reset(long bytes) {
        limit = bytes;
        left = bytes;
        depth = 0;
        keyDepth = 0;
    }

    void spend(long bytes) {
        left -= bytes;
        if (left < 0) throw new BadValue("the values are over the size limit of " + limit + " bytes");
    }

    long spent() {
        return limit - left;
    }

    void enter() {
        if (++depth > Format.MAX_DEPTH) {
            throw new BadValue("the values nest more than " + Format.MAX_DEPTH + " deep, or contain themselves");
        }
    }

    void leave() {
        depth--;
    }

    /** Comparing two maps can look each key up twice, so the work doubles with each map within a key. */
    void enterKey() {
        if (++keyDepth > Format.MAX_KEY_DEPTH) {
            throw new BadValue("maps nest more than " + Format.MAX_KEY_DEPTH + " deep in the keys of maps");
        }
    }

    void leaveKey() {
        keyDepth--;
    }
}
