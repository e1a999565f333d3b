package skep.plugin;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TimeZone;
import java.util.function.Supplier;
import skep.wire.Opener;
import skep.wire.Operation;
import skep.wire.Peer;
import skep.wire.RemoteType;
import skep.wire.Thrown;
import skep.wire.Transport;
import skep.wire.TypeOptions;
import skep.wire.Types;

/** The plugin's side of the connection. The host enforces every limit, so this has none. */
final class Guest extends Peer implements Opener {
    private static final RemoteType OPENER = Types.remoteOf(Opener.class);
    /** The host limits its handles, and hears of a dropped one only after a collection here. */
    private static final int HANDLES_PER_COLLECTION = 20_000;

    private final Transport transport;
    private final Finder finder;
    private boolean mayStartThreads;
    private Types types;
    private Object plugin;
    private int fewestHandles;

    Guest(Transport transport, ClassLoader loader, List<String> classPath) {
        super(transport, Long.MAX_VALUE, false);
        this.transport = transport;
        finder = new Finder(loader, classPath);
    }

    /** Returns whether the host closed the channel. A template must have no other thread when it is forked. */
    boolean run(boolean isInCell) {
        mayStartThreads = isInCell;
        handles.export(this, OPENER);
        // An empty frame says that the JVM is up, and the host's time limit starts.
        transport.send(new byte[0], 0);
        return serve() == Transport.Lost.Cause.CLOSED;
    }

    @Override
    public long open(String api, String implementation, Map<String, Long> services, Settings settings)
            throws ReflectiveOperationException {
        Class<?> type = finder.load(api);
        Class<?> found = finder.implementation(type, implementation, settings == null ? Set.of()
                : settings.hostClasses());
        Constructor<?> constructor = Finder.constructor(found, services.keySet());
        Class<?>[] needs = constructor.getParameterTypes();
        Object[] arguments = new Object[needs.length];
        RemoteType remote;
        try {
            types = settings == null ? new Types(Types.Side.GUEST_OF_RUST, TypeOptions.NONE) : adopt(settings);
            remote = types.remote(type);
            for (int i = 0; i < needs.length; i++) {
                arguments[i] = handles.proxy(services.get(needs[i].getName()), types.remote(needs[i]));
            }
        } catch (IllegalArgumentException unsupported) {
            throw new ReflectiveOperationException(unsupported.getMessage());
        }
        plugin = constructor.newInstance(arguments);
        return handles.export(plugin, remote);
    }

    @Override
    public long view(String name) throws ReflectiveOperationException {
        Class<?> type = finder.load(name);
        if (!type.isInstance(plugin)) throw new ReflectiveOperationException("the plugin is not a " + name);
        Supplier<Object> view = () -> plugin;
        return handles.export(view, types.supplierOf(type));
    }

    @Override
    protected Object perform(Operation operation, Object target, Object[] arguments) throws Throwable {
        collectHandles();
        return super.perform(operation, target, arguments);
    }

    @Override
    public Object call(long handle, Operation operation, Object[] arguments) throws Exception {
        collectHandles();
        return super.call(handle, operation, arguments);
    }

    @Override
    protected Thrown describe(Throwable thrown, boolean isDeclared) {
        if (thrown instanceof OutOfMemoryError) {
            // The launcher's handler tells the supervisor, which reports the memory limit.
            try {
                Thread.getDefaultUncaughtExceptionHandler().uncaughtException(Thread.currentThread(), thrown);
            } finally {
                Runtime.getRuntime().halt(1);
            }
        }
        StringWriter trace = new StringWriter();
        thrown.printStackTrace(new PrintWriter(trace));
        return new Thrown(thrown.getClass().getName(), thrown.getMessage(), trace.toString());
    }

    private Types adopt(Settings settings) throws ReflectiveOperationException {
        setConcurrency(settings.isConcurrent() ? 2 : 1);
        // Without a thread, a cancelled call runs on until it ends by itself.
        if (mayStartThreads) watch();
        if (settings.timeZone() != null && System.getenv("TZ") == null) {
            System.setProperty("user.timezone", settings.timeZone());
            TimeZone.setDefault(null);
        }
        Map<Class<?>, Set<String>> exposed = new HashMap<>();
        for (Map.Entry<String, Set<String>> handle : settings.handles().entrySet()) {
            exposed.put(finder.load(handle.getKey()), handle.getValue());
        }
        return new Types(Types.Side.GUEST,
                new TypeOptions(load(settings.allowed()), exposed, load(settings.codecs()), settings.copiedBack()));
    }

    private List<Class<?>> load(List<String> names) throws ReflectiveOperationException {
        List<Class<?>> classes = new ArrayList<>();
        for (String name : names) classes.add(finder.load(name));
        return classes;
    }

    private void collectHandles() {
        int held = handles.importCount();
        fewestHandles = Math.min(fewestHandles, held);
        if (held - fewestHandles < HANDLES_PER_COLLECTION) return;
        fewestHandles = held;
        System.gc();
    }
}
