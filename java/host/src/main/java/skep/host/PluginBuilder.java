package skep.host;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import skep.wire.Format;

/**
 * What a host decides before it opens a plugin. By default the plugin is granted nothing. Each
 * {@link #open} makes a new cell.
 *
 * @param <T> the interface that the plugin is called through
 */
public final class PluginBuilder<T> {
    private final Launch<T> launch;

    PluginBuilder(Skep skep, Class<T> api) {
        launch = new Launch<>(skep, api);
    }

    /** Adds a jar or a folder of classes. The first may also be a source file, or a folder of them. */
    public PluginBuilder<T> jar(Path path) {
        launch.classPath.add(path.toAbsolutePath().toString());
        return this;
    }

    /** Adds source text, which is compiled in a cell of its own. Messages call it {@code fileName}. */
    public PluginBuilder<T> source(String fileName, String text) {
        launch.sources.add(new Supervisor.Source(Objects.requireNonNull(fileName), Objects.requireNonNull(text)));
        return this;
    }

    /** Names the plugin's class, if it has no {@code META-INF/services} entry and several fit. */
    public PluginBuilder<T> implementation(String className) {
        launch.implementation = className;
        return this;
    }

    /** Takes grants, limits and rules from a TOML file, or from a SecurityManager {@code .policy}. */
    public PluginBuilder<T> policy(Path file) {
        return options("--policy=" + file);
    }

    /** Adds grants, limits and Java options as {@code skep run} takes them: {@code "--read", "/data"}. */
    public PluginBuilder<T> options(String... words) {
        launch.options.addAll(List.of(words));
        return this;
    }

    /** Gives a service to a constructor of the plugin's that has a parameter of this type. */
    public <S> PluginBuilder<T> service(Class<S> type, S service) {
        launch.services.put(type, type.cast(Objects.requireNonNull(service)));
        return this;
    }

    /** Gives the cell copies of more of the host's classes than its interfaces name. */
    public PluginBuilder<T> share(Class<?>... classes) {
        launch.shared.addAll(List.of(classes));
        return this;
    }

    /**
     * Lets these classes cross where {@code Object}, or another of their supertypes, is declared. It
     * also lets the host send a copy of one that has private fields without getters.
     */
    public PluginBuilder<T> allow(Class<?>... classes) {
        launch.types.allow(classes);
        return this;
    }

    /** Lets a class cross in the form that this codec gives it. */
    public PluginBuilder<T> codec(Class<? extends Codec<?, ?>> codec) {
        launch.types.codec(codec);
        return this;
    }

    /** Lets a class or interface cross as a handle that exposes only the public methods of these names. */
    public PluginBuilder<T> handle(Class<?> type, String... methods) {
        launch.types.handle(type, methods);
        return this;
    }

    /**
     * Brings back what the methods of this name change in their copies of some arguments, counted
     * from 0; or in all, if none is given.
     */
    public PluginBuilder<T> copyBack(Class<?> type, String method, int... arguments) {
        launch.types.copyBack(type, method, arguments);
        return this;
    }

    /**
     * Lets so many calls run at once, at most 256. Both the plugin and the services that it is given
     * must then be safe for several threads.
     */
    public PluginBuilder<T> concurrent(int calls) {
        if (calls < 1 || calls > Format.MAX_CONCURRENT_CALLS) {
            throw new IllegalArgumentException("from 1 to " + Format.MAX_CONCURRENT_CALLS + " calls can run at once");
        }
        launch.concurrency = calls;
        return this;
    }

    /**
     * Refuses each event for which {@code veto} is true, or throws. It runs on a thread of its own,
     * one event at a time, while the plugin waits. It can narrow the policy, and never widen it.
     */
    public PluginBuilder<T> veto(Predicate<Event> veto) {
        launch.veto = launch.veto == null ? Objects.requireNonNull(veto) : launch.veto.or(veto);
        return this;
    }

    /**
     * Collects what the plugin prints, which by default goes to {@code System.out} and {@code
     * System.err}. It is ended after 64 MiB, unless {@code --output} sets another limit, or each
     * stream is one of those two or a {@code FileOutputStream}.
     */
    public PluginBuilder<T> streams(OutputStream output, OutputStream errors) {
        forward(output, errors);
        launch.collectsOutput = !passesOn(output) || !passesOn(errors);
        return this;
    }

    /** As {@link #streams}, for streams that keep nothing, such as a logger's. There is no default limit. */
    public PluginBuilder<T> forward(OutputStream output, OutputStream errors) {
        launch.output = Objects.requireNonNull(output);
        launch.errors = Objects.requireNonNull(errors);
        launch.collectsOutput = false;
        return this;
    }

    /** Writes the plugin's events as a log that {@code skep monitor} reads. */
    public PluginBuilder<T> trace(Path file) {
        launch.trace = file.toString();
        return this;
    }

    /** For its constructor and for each call, with the services that those call; 10 seconds by default. */
    public PluginBuilder<T> timeLimit(Duration limit) {
        launch.timeLimit = positive(limit);
        return this;
    }

    /** For a call's arguments, and for its result; 64 MiB by default, and at least 64 KiB. */
    public PluginBuilder<T> sizeLimit(int bytes) {
        // Less would not hold an exception's explanation.
        if (bytes < 64 << 10) throw new IllegalArgumentException("a size limit must be at least 64 KiB");
        launch.sizeLimit = bytes;
        return this;
    }

    /** Returns once the templates for these options are ready. Without it, the first cells start cold. */
    public PluginBuilder<T> warm() {
        launch.warm();
        return this;
    }

    /**
     * Compiles and admits the code, starts its cell, and constructs its object there.
     *
     * @throws IllegalArgumentException if nothing can be called through the plugin's or a service's type
     * @throws PluginException if the plugin does not start
     */
    public Plugin<T> open() {
        return launch.open();
    }

    /** Opens the plugin in so many cells, behind one object. Later changes to this builder do not reach it. */
    public Pool<T> pool(int cells) {
        if (cells < 1) throw new IllegalArgumentException("a pool needs at least one cell");
        return new Pool<>(launch.copy(), cells);
    }

    /**
     * Opens each class that a jar in this folder lists for the plugin's type in {@code
     * META-INF/services}, in a cell of its own. The other jars there are libraries for all of them.
     *
     * @throws IOException if the folder cannot be listed
     */
    public Discovery<T> discover(Path folder) throws IOException {
        return new Discovery<>(launch, folder);
    }

    static Duration positive(Duration limit) {
        if (limit.isNegative() || limit.isZero()) throw new IllegalArgumentException("a time limit must be positive");
        return limit;
    }

    private static boolean passesOn(OutputStream stream) {
        return stream == System.out || stream == System.err || stream.getClass() == FileOutputStream.class;
    }
}
