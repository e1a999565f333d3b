package skep.plugin;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import skep.wire.Format;
import skep.wire.Handles;
import skep.wire.Opener;
import skep.wire.Operation;
import skep.wire.Out;
import skep.wire.RemoteType;
import skep.wire.Transport;
import skep.wire.Types;

/** Opens and calls a sample plugin, with a script in the place of a host. */
final class WarmUp implements Transport {
    private static final String SAMPLE = "Meter";

    private final Path folder = Files.createDirectories(Path.of("practice").toAbsolutePath());
    private final Path jar = folder.resolveSibling("practice.jar");
    private final List<byte[]> script = new ArrayList<>();
    private final Out out = new Out(this, FRAME_BYTES, null);
    private long hostCalls;

    WarmUp(Map<String, byte[]> samples, int rounds) throws IOException, ReflectiveOperationException {
        // As with a real plugin, the interfaces are in a folder and their implementation in a jar.
        try (JarOutputStream packed = new JarOutputStream(Files.newOutputStream(jar))) {
            for (Map.Entry<String, byte[]> file : samples.entrySet()) {
                if (file.getKey().startsWith(SAMPLE + "$Plugin")) {
                    packed.putNextEntry(new JarEntry(file.getKey()));
                    packed.write(file.getValue());
                } else if (file.getKey().startsWith(SAMPLE)) {
                    Files.write(folder.resolve(file.getKey()), file.getValue());
                }
            }
        }
        try (URLClassLoader loader = loader()) {
            RemoteType api = Types.remoteOf(loader.loadClass(SAMPLE + "$Api"));
            Opener.Settings settings =
                    new Opener.Settings(List.of(), Map.of(), List.of(), Set.of(), Set.of(SAMPLE), false, null);
            Object[] opening = {SAMPLE + "$Api", null, Map.of(SAMPLE + "$Log", Handles.FIRST), settings};
            call(Handles.FIRST, Types.remoteOf(Opener.class).operation("open"), opening);
            for (int round = 0; round < rounds; round++) writeRound(api, round);
        }
    }

    void run() throws IOException {
        try (URLClassLoader loader = loader()) {
            new Guest(new ChannelTransport(script), loader, List.of(folder.toString(), jar.toString())).run(false);
        }
    }

    @Override
    public void send(byte[] frame, int length) {
        script.add(Arrays.copyOf(frame, length));
    }

    @Override
    public int receive(byte[] frame) {
        throw new Lost(Lost.Cause.CLOSED);
    }

    private void writeRound(RemoteType api, int round) {
        long plugin = Handles.FIRST + 1;
        call(plugin, api.operation("scale"), 1.5, 2.0);
        call(plugin, api.operation("step"), 0.5, new double[round % 20 == 19 ? 10_000 : 3]);
        call(plugin, api.operation("count"), round, 7L, round % 2 == 0);
        call(plugin, api.operation("read"), List.of("volts", "amps"), new byte[round]);
        // What the host answers when that call reports to it.
        out.begin(Format.RETURN, round + 1, Long.MAX_VALUE);
        api.operation("scale").result.write(out, 1.0);
        out.end();
        if (round % 30 == 29) call(plugin, api.operation("fail"));
    }

    private void call(long handle, Operation operation, Object... arguments) {
        out.begin(Format.CALL, ++hostCalls, Long.MAX_VALUE);
        out.integer(0);
        out.integer(handle);
        out.text(operation.method.getName());
        out.fields(operation.parameters, arguments);
        out.end();
    }

    private URLClassLoader loader() throws IOException {
        return new URLClassLoader(new URL[] {folder.toUri().toURL(), jar.toUri().toURL()});
    }
}
