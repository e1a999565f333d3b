package skep.host;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TimeZone;
import java.util.function.Predicate;
import skep.wire.Opener;
import skep.wire.Scalar;

/** All that a {@link PluginBuilder} has been told, and the steps that open a plugin from it. */
final class Launch<T> {
    final Class<T> api;
    final List<String> options = new ArrayList<>();
    final List<String> classPath = new ArrayList<>();
    final List<Supervisor.Source> sources = new ArrayList<>();
    final List<Class<?>> shared = new ArrayList<>();
    final Map<Class<?>, Object> services = new LinkedHashMap<>();
    final TypeChoices types = new TypeChoices();
    String implementation;
    String trace;
    Predicate<Event> veto;
    OutputStream output = System.out;
    OutputStream errors = System.err;
    boolean collectsOutput;
    Duration timeLimit = Duration.ofSeconds(10);
    int sizeLimit = 64 << 20;
    int concurrency = 1;
    private final Skep skep;

    Launch(Skep skep, Class<T> api) {
        this.skep = skep;
        this.api = api;
    }

    /** For one of several cells. */
    Launch<T> copy() {
        if (trace != null) throw new IllegalStateException("several cells cannot write one trace");
        Launch<T> copy = new Launch<>(skep, api);
        copy.options.addAll(options);
        copy.classPath.addAll(classPath);
        copy.sources.addAll(sources);
        copy.shared.addAll(shared);
        copy.services.putAll(services);
        copy.types.addAll(types);
        copy.implementation = implementation;
        copy.veto = veto;
        copy.output = output;
        copy.errors = errors;
        copy.collectsOutput = collectsOutput;
        copy.timeLimit = timeLimit;
        copy.sizeLimit = sizeLimit;
        copy.concurrency = concurrency;
        return copy;
    }

    void warm() {
        Cell cell = new Cell(skep.connect());
        try {
            cell.ask(() -> {
                cell.supervisor.warm(options);
                return null;
            });
        } finally {
            cell.abandon();
        }
    }

    Plugin<T> open() {
        if (sources.isEmpty() && classPath.isEmpty()) {
            throw new IllegalStateException("a plugin needs a jar or source text");
        }
        List<Class<?>> roots = new ArrayList<>(List.of(api));
        roots.addAll(services.keySet());
        Contract contract = skep.contract(roots, shared, types.options(services.keySet()), classPath);
        Cell cell = new Cell(skep.connect());
        HostPeer peer = null;
        try {
            peer = start(cell, contract);
            peer.awaitStart();
            Map<String, Long> given = new HashMap<>();
            for (Map.Entry<Class<?>, Object> service : services.entrySet()) {
                Class<?> type = service.getKey();
                given.put(type.getName(), peer.handles.export(service.getValue(), contract.types.remote(type)));
            }
            Opener.Settings settings = contract.settings(concurrency > 1, timeZone());
            return new Plugin<>(api, peer, cell, contract,
                    opener -> opener.open(api.getName(), implementation, given, settings));
        } catch (RuntimeException | Error failure) {
            cell.abandon();
            if (peer != null) peer.close();
            throw failure;
        }
    }

    private HostPeer start(Cell cell, Contract contract) {
        List<String> jars = new ArrayList<>(classPath);
        jars.addAll(contract.libraries);
        Supervisor.Code code = new Supervisor.Code(jars, sources, contract.classes.given, contract.classes.fallbacks);
        Supervisor.Started started = cell.ask(
                () -> cell.supervisor.start(options, code, trace, veto != null, contract.chosenNames, collectsOutput));
        cell.listen(new HostListener(output, errors, veto, cell));
        boolean wasInterrupted = Thread.interrupted();
        try {
            Rings rings = new Rings(Path.of(started.memory()), cell.outBell, cell.inBell);
            HostPeer peer = new HostPeer(rings, sizeLimit, concurrency, cell, started.isWatched() ? contract : null);
            peer.setTimeLimit(timeLimit);
            return peer;
        } catch (IOException failure) {
            throw new PluginException.Closed("cannot map the plugin's channel", failure);
        } finally {
            if (wasInterrupted) Thread.currentThread().interrupt();
        }
    }

    /** A {@code java.sql.Date} is an instant, so it names the same day only in the same zone. */
    private String timeZone() {
        for (String option : options) {
            if (option.contains("user.timezone=")) return null;
        }
        return TimeZone.getDefault().getID();
    }

    private record HostListener(OutputStream out, OutputStream err, Predicate<Event> veto, Cell cell)
            implements Listener {
        @Override
        public void output(byte[] bytes) throws IOException {
            out.write(bytes);
            out.flush();
        }

        @Override
        public void errors(byte[] bytes) throws IOException {
            err.write(bytes);
            err.flush();
        }

        @Override
        public boolean vetoes(String name, List<Scalar> arguments, String source) {
            return veto.test(new Event(name, arguments.stream().map(Scalar::value).toList(), source));
        }

        @Override
        public void ended() {
            cell.hasEnded = true;
        }
    }
}
