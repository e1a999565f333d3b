package skep.protocol;

/** A node at the other end of a link that this protocol is granted. */
public final class Neighbour {
    private final int index;
    private final String id;
    private final String name;

    Neighbour(int index, String id, String name) {
        this.index = index;
        this.id = id;
        this.name = name;
    }

    /** A small number that means this neighbour on this node alone. See {@link Node#neighbour}. */
    public int index() {
        return index;
    }

    /** Its {@link Node#id}, which it proves whenever the link comes up. */
    public String id() {
        return id;
    }

    /** What this node's owner calls it. */
    public String name() {
        return name;
    }

    @Override
    public String toString() {
        return name;
    }
}
