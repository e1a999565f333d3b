package skep.protocol;

/**
 * The part of a protocol that lives on each node. The manifest names the subclass, which needs a
 * constructor without parameters.
 *
 * <p>These methods, {@link Capsule#arrive} and timers are called one at a time, so they need no
 * locks. An exception from {@link #start} restarts the protocol, and so does an {@link Error} that
 * ends any of its threads. Any other exception is logged.
 */
public abstract class Protocol {
    Dispatcher.Part part;

    protected Protocol() {}

    /** The node that this runs on. It is there from {@link #start} on. */
    public final Node node() {
        return part.node;
    }

    /** One of the companions that this protocol's manifest names. It has started already. */
    public final <C extends Protocol> C companion(Class<C> type) {
        for (Protocol companion : part.companions) {
            if (type.isInstance(companion)) return type.cast(companion);
        }
        throw new IllegalArgumentException(type.getName() + " is not among the companions in protocol.toml");
    }

    protected void start() throws Exception {}

    /** Called after {@link #start} for each neighbour that can be reached, and whenever one returns. */
    protected void linkUp(Neighbour neighbour) throws Exception {}

    protected void linkDown(Neighbour neighbour) throws Exception {}

    /** Called, in the primary protocol, for each session that is open at the start or opens later. */
    protected void opened(Session session) throws Exception {}

    protected void message(Session session, byte[] message) throws Exception {}

    protected void closed(Session session) throws Exception {}

    /** Called, in the primary protocol, after the node has dropped a capsule or message of ours. */
    protected void refused(String reason) throws Exception {}

    /** Called, in the primary protocol, each time that a neighbour does not take this protocol. */
    protected void declined(Neighbour neighbour, String reason) throws Exception {}

    /** Called when the node's owner asks to see this protocol's tree. */
    protected void survey(Survey survey) throws Exception {}
}
