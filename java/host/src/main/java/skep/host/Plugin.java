package skep.host;

import java.lang.reflect.InvocationHandler;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import skep.wire.Handles;
import skep.wire.Opener;
import skep.wire.RemoteType;
import skep.wire.Types;

/**
 * An object in a cell.
 *
 * <p>Any thread may call it. Calls take turns, unless {@link PluginBuilder#concurrent} lets them
 * overlap. If the calling thread is interrupted, its call is cancelled, and the plugin goes on.
 *
 * @param <T> the interface that it is called through
 */
public final class Plugin<T> implements AutoCloseable {
    private static final RemoteType OPENER = Types.remoteOf(Opener.class);

    private final T object;
    private final HostPeer peer;
    private final Cell cell;
    private final Contract contract;
    private final Opener opener;

    /** {@code construct} makes the object in the cell, and gives its handle. */
    Plugin(Class<T> api, HostPeer peer, Cell cell, Contract contract, Opening construct) {
        this.peer = peer;
        this.cell = cell;
        this.contract = contract;
        opener = (Opener) peer.handles.proxy(Handles.FIRST, OPENER);
        long handle = open(construct);
        // A stand-in for a class may need more than a number.
        object = api.isInterface() ? api.cast(peer.handles.proxy(handle, contract.types.remote(api))) : as(api);
    }

    interface Opening {
        long handle(Opener opener) throws ReflectiveOperationException;
    }

    /** The plugin's object. Its methods throw what they declare, or a {@link PluginException}. */
    public T get() {
        return object;
    }

    /**
     * The plugin's object as another of its types, in place of a cast. The type must be the JDK's,
     * or listed with {@link PluginBuilder#allow}.
     *
     * @throws PluginException.Rejected if the object is not of that type
     */
    public <V> V as(Class<V> type) {
        long handle = open(opener -> opener.view(type.getName()));
        return type.cast(((Supplier<?>) peer.handles.proxy(handle, contract.types.supplierOf(type))).get());
    }

    /**
     * Takes back a service, or any other object or stream that was passed to the plugin, which from
     * now on gets a {@link SecurityException} from it. Given one of the plugin's objects, lets go of it.
     *
     * @return whether there was such a handle
     */
    public boolean revoke(Object object) {
        return peer.handles.revoke(object);
    }

    /**
     * Puts an event of the host's own before the rules and the veto. Act on it only if this returns.
     *
     * @throws PluginException.Denied if it is refused
     */
    public void emit(String name, Object... arguments) {
        long began = System.nanoTime();
        String refusal = cell.submit(name, arguments);
        if (refusal != null) throw new PluginException.Denied(refusal, cell.denialsSince(began), null);
    }

    /** All that the plugin has been refused, whether or not it threw. */
    public List<Denial> denials() {
        return cell.denials();
    }

    /** Sets the time limit of the calls from now on. */
    public void timeLimit(Duration limit) {
        peer.setTimeLimit(PluginBuilder.positive(limit));
    }

    /** False once it is closed, or its cell has ended. */
    public boolean isOpen() {
        return peer.isOpen();
    }

    /** Closes it, and gives the supervisor's report. */
    public Report finish() {
        return peer.close();
    }

    /** Ends the cell, after its shutdown hooks or a second. Any thread may call this at any time. */
    @Override
    public void close() {
        finish();
    }

    /** An object of the same type as this plugin's, which passes each call to {@code handler}. */
    T proxy(Class<T> api, InvocationHandler handler) {
        return api.cast(contract.types.remote(api).proxyLike(object, handler));
    }

    private long open(Opening opening) {
        try {
            long handle = opening.handle(opener);
            if (handle == Handles.FIRST) throw new ReflectiveOperationException("the plugin gave no object");
            return handle;
        } catch (ReflectiveOperationException refused) {
            throw new PluginException.Rejected(PluginException.printable(refused.getMessage()));
        }
    }
}
