package skep.host;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import skep.wire.Handles;
import skep.wire.Members;
import skep.wire.Proxies;
import skep.wire.RemoteType;

/**
 * One object that is backed by several cells. Each call goes to a cell that is free, so the plugin
 * should keep no state between calls. A cell that has ended is replaced when it is next needed. The
 * call that it was running fails, and is not repeated.
 *
 * @param <T> the type that it is called through
 */
public final class Pool<T> implements AutoCloseable {
    private final Launch<T> launch;
    private final T object;
    private final List<Member> members = new ArrayList<>();
    /** Each member is here once for every further call that it can take. The latest used is first. */
    private final Deque<Member> free = new ConcurrentLinkedDeque<>();
    private final Semaphore freeCount = new Semaphore(0);
    /** The member that this thread's call is in, so that a service can call the pool again. */
    private final ThreadLocal<Member> current = new ThreadLocal<>();
    private final AtomicLong replacements = new AtomicLong();
    private volatile boolean isClosed;

    Pool(Launch<T> launch, int cells) {
        this.launch = launch;
        try {
            while (members.size() < cells) members.add(new Member(launch.open()));
            object = members.get(0).plugin.proxy(launch.api, this::invoke);
        } catch (RuntimeException | Error failure) {
            members.forEach(Member::close);
            throw failure;
        }
        for (int i = 0; i < launch.concurrency; i++) free.addAll(members);
        freeCount.release(free.size());
    }

    /** The object. An object or a future that one of its methods returns stays with that call's cell. */
    public T get() {
        return object;
    }

    /** How many cells have been replaced. */
    public long replacements() {
        return replacements.get();
    }

    /** Ends every cell. Any thread may call this at any time. */
    @Override
    public void close() {
        isClosed = true;
        members.forEach(Member::close);
    }

    private Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
        if (Members.isObjects(method) && method.getDeclaringClass() == Object.class) {
            return Handles.invokeLocally(proxy, method, arguments, "a pool of " + launch.api.getName());
        }
        // Methods such as `andThen` build on the object that they are called on, which is to be the pool.
        if (launch.api.isInterface() && RemoteType.combinesFunctions(method)) {
            return InvocationHandler.invokeDefault(proxy, method, arguments);
        }
        if (method.getName().equals("finalize")) return null;
        Member member = current.get();
        if (member != null) return call(member.plugin, method, arguments);
        try {
            freeCount.acquire();
        } catch (InterruptedException interrupt) {
            if (List.of(method.getExceptionTypes()).contains(InterruptedException.class)) throw interrupt;
            Thread.currentThread().interrupt();
            throw new PluginException.Cancelled("the wait for a free cell was interrupted");
        }
        member = free.removeFirst();
        boolean mayBeBusy = false;
        try {
            current.set(member);
            return call(member.live(), method, arguments);
        } catch (PluginException.Cancelled | InterruptedException cancelled) {
            mayBeBusy = true;
            throw cancelled;
        } finally {
            current.set(null);
            if (mayBeBusy) free.addLast(member);
            else free.addFirst(member);
            freeCount.release();
        }
    }

    private Object call(Plugin<T> plugin, Method method, Object[] arguments) throws Throwable {
        return Proxies.handlerOf(plugin.get()).invoke(plugin.get(), method, arguments);
    }

    private final class Member {
        volatile Plugin<T> plugin;

        Member(Plugin<T> plugin) {
            this.plugin = plugin;
        }

        /** If no new cell starts, the next call tries again. */
        synchronized Plugin<T> live() {
            if (isClosed) throw new PluginException.Closed("the pool was closed", null);
            if (plugin.isOpen()) return plugin;
            plugin.close();
            plugin = launch.open();
            replacements.incrementAndGet();
            return plugin;
        }

        synchronized void close() {
            plugin.close();
        }
    }
}
