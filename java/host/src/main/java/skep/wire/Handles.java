package skep.wire;

import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The objects that one side has given the other, and the proxies for those that it was given. An
 * object keeps its handle while the other side holds it, and no number is used twice.
 *
 * <p>A release may cross a message that sends the same handle again. So both sides count how often
 * it was sent, and it ends only when the counts agree.
 */
public final class Handles {
    /** The number of the first object that a side exports. */
    public static final long FIRST = 0;

    private final Peer peer;
    private final Map<Long, Export> exports = new HashMap<>();
    private final Map<Object, List<Export>> exportsByObject = new IdentityHashMap<>();
    private final Map<Long, Holder> imports = new HashMap<>();
    private final ReferenceQueue<Object> dropped = new ReferenceQueue<>();
    private long nextNumber = FIRST;
    private volatile int exportCount;
    private volatile int importCount;
    private volatile boolean hasRevoked;

    Handles(Peer peer) {
        this.peer = peer;
    }

    public synchronized long export(Object object, RemoteType type) {
        for (Export known : exportsByObject.getOrDefault(Streams.stream(object), List.of())) {
            if (known.type != type) continue;
            known.timesSent++;
            return known.number;
        }
        if (peer.isHost && exports.size() >= Format.MAX_HANDLES) {
            throw new BadValue("the other side holds " + exports.size() + " handles already");
        }
        Export export = new Export(nextNumber++, object, type);
        exports.put(export.number, export);
        exportsByObject.computeIfAbsent(Streams.stream(object), key -> new ArrayList<>(1)).add(export);
        exportCount = exports.size();
        return export.number;
    }

    public Object proxy(long number, RemoteType type) {
        return proxy(number, type, null);
    }

    /** Ends every handle of one of this side's objects, or that of one of the other's. */
    public synchronized boolean revoke(Object object) {
        Import held = importOf(Streams.unwrap(object));
        boolean isHeld = held != null && held.isOf(peer);
        if (isHeld && !held.isRevoked) {
            held.isRevoked = true;
            imports.get(held.number).enqueue();
        }
        List<Export> given = exportsByObject.remove(object);
        if (given != null) {
            given.forEach(export -> exports.remove(export.number));
            hasRevoked = true;
        }
        return isHeld || given != null;
    }

    public int importCount() {
        return importCount;
    }

    /** Whether the other side may have something to call. A call to a revoked handle is answered too. */
    boolean hasExports() {
        return exportCount > 0 || hasRevoked;
    }

    /** {@code copied} has the values of the fields that a stand-in needs. */
    synchronized Object proxy(long number, RemoteType type, Object[] copied) {
        Holder holder = imports.get(number);
        Object proxy = holder == null ? null : holder.get();
        if (proxy == null) {
            long timesReceived = holder == null ? 0 : holder.timesReceived;
            proxy = type.proxy(new Import(number, type), copied);
            imports.put(number, holder = new Holder(proxy, number, dropped));
            holder.timesReceived = timesReceived;
            importCount = imports.size();
        } else if (importOf(proxy).type != type) {
            throw new BadValue("a handle came as two types");
        }
        holder.timesReceived++;
        return proxy;
    }

    /** Returns null if there is none. */
    synchronized Export find(long number) {
        return exports.get(number);
    }

    Export exported(long number, Class<?> expected) {
        Export export = find(number);
        if (export == null) throw new BadValue("expected a live handle of " + expected.getName());
        return export;
    }

    /** The other side has dropped this handle, after receiving it so often. */
    synchronized void release(long number, long timesReceived) {
        Export export = exports.get(number);
        if (export == null || timesReceived < 1 || (export.timesSent -= timesReceived) > 0) return;
        exports.remove(number);
        exportCount = exports.size();
        List<Export> others = exportsByObject.get(Streams.stream(export.object));
        others.remove(export);
        if (others.isEmpty()) exportsByObject.remove(Streams.stream(export.object));
    }

    /** A handle that this side has dropped, or null. */
    Holder nextDropped() {
        for (Holder holder; (holder = (Holder) dropped.poll()) != null; ) {
            synchronized (this) {
                // The number may have come again since, and then has a new proxy.
                if (!imports.remove(holder.number, holder)) continue;
                importCount = imports.size();
                return holder;
            }
        }
        return null;
    }

    /**
     * Dropped handles are told with the next message, and an abandoned one gets no answer. So past the
     * limit they are forgotten untold, which costs only the other side's memory.
     */
    void forgetExcess() {
        for (boolean hasMore = true; hasMore && importCount > Format.MAX_HANDLES; ) hasMore = nextDropped() != null;
    }

    /** Whether the object stands for one in another JVM. */
    public static boolean isRemote(Object object) {
        return importOf(object) != null;
    }

    static Import importOf(Object object) {
        return Proxies.handlerOf(object) instanceof Import held ? held : null;
    }

    /** {@code equals}, {@code hashCode} or {@code toString} of a proxy, by its identity. */
    public static Object invokeLocally(Object proxy, Method method, Object[] arguments, String name) {
        return switch (method.getName()) {
            case "equals" -> proxy == arguments[0];
            case "hashCode" -> System.identityHashCode(proxy);
            default -> name;
        };
    }

    static final class Export {
        final long number;
        final Object object;
        final RemoteType type;
        private long timesSent = 1;

        Export(long number, Object object, RemoteType type) {
            this.number = number;
            this.object = object;
            this.type = type;
        }
    }

    final class Import implements InvocationHandler {
        final RemoteType type;
        private final long number;
        /** The default methods that the object is known not to override. */
        private volatile Set<Operation> inherited;
        private volatile boolean isRevoked;

        Import(long number, RemoteType type) {
            this.number = number;
            this.type = type;
        }

        boolean isOf(Peer other) {
            return peer == other;
        }

        long number() {
            if (isRevoked) throw peer.revoked(type.type);
            return number;
        }

        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
            Operation operation = type.operation(method);
            if (operation != null && !(operation.isInheritable && isInherited(operation))) {
                try {
                    Object result = peer.call(number(), operation, arguments);
                    if (result != Peer.INHERITED) return result;
                } finally {
                    // Or its release could overtake the call.
                    Reference.reachabilityFence(proxy);
                }
                if (inherited == null) inherited = ConcurrentHashMap.newKeySet();
                inherited.add(operation);
            }
            if (Members.isObjects(method)) {
                return invokeLocally(proxy, method, arguments, type.type.getName() + "#" + number);
            }
            if (type.type.isInterface() && RemoteType.isPlatformDefault(method)) {
                return InvocationHandler.invokeDefault(proxy, method, arguments);
            }
            if (method.getName().equals("finalize")) return null;
            throw peer.explain(null, new BadValue(type.type.getName() + "." + method.getName()
                    + " is not among the methods that the host has named with handle()"));
        }

        private boolean isInherited(Operation operation) {
            return inherited != null && inherited.contains(operation);
        }
    }

    static final class Holder extends WeakReference<Object> {
        final long number;
        long timesReceived;

        Holder(Object proxy, long number, ReferenceQueue<Object> queue) {
            super(proxy, queue);
            this.number = number;
        }
    }
}
