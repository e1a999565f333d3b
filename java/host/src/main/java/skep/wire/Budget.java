package skep.wire;

/** What is left of one message's size and depth. */
final class Budget {
    private long limit;
    private long left;
    private int depth;

    void reset(long bytes) {
        limit = bytes;
        left = bytes;
        depth = 0;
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
}
