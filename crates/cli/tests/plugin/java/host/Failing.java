import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;
import skep.host.Denial;
import skep.host.Plugin;
import skep.host.PluginBuilder;
import skep.host.PluginException;

/** Each way for a plugin to fail is a typed exception, and the host carries on. */
final class Failing {
    private Failing() {}

    static void endings() {
        PluginBuilder<Api.Actor> builder = Case.plugin(Api.Actor.class).service(Api.Vault.class, new Serving.Safe());
        Case.same(3, ends(builder, "exit", PluginException.Exited.class, "code 3", plugin -> {}).code());
        for (String deed : List.of("sleep", "spin", "chatter")) {
            Case.same("call", ends(builder, deed, PluginException.Limit.class, "200 ms",
                    plugin -> plugin.timeLimit(Duration.ofMillis(200))).limit());
        }
        Case.same("memory", ends(Case.plugin(Api.Actor.class, "--memory", "96M"), "hoard", PluginException.Limit.class,
                "96M", plugin -> {}).limit());
        Case.same("cpu", ends(Case.plugin(Api.Actor.class, "--cpu", "2s"), "spin", PluginException.Limit.class, "2s",
                plugin -> {}).limit());
    }

    /** The default limit is 64 MiB. */
    static void output() {
        OutputStream sink = OutputStream.nullOutputStream();
        try (Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class).streams(sink, sink).open()) {
            Case.same("output", Case.fails(PluginException.Limit.class, "64M", () -> plugin.get().act("flood", "70"))
                    .limit());
        }
        try (Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class).forward(sink, sink).open()) {
            plugin.get().act("flood", "70");
            Case.same("ok", plugin.finish().status());
        }
    }

    static void closing() throws Exception {
        CountDownLatch printed = new CountDownLatch(1);
        ByteArrayOutputStream output = new ByteArrayOutputStream() {
            @Override
            public void flush() {
                printed.countDown();
            }
        };
        Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class).streams(output, System.err).open();
        plugin.get().act("print", "hello");
        printed.await();
        Case.same("hello", output.toString());
        new Thread(plugin::close).start();
        Case.fails(PluginException.Closed.class, "", () -> plugin.get().act("sleep", null));

        Plugin<Api.Actor> orphan = Case.plugin(Api.Actor.class).open();
        Case.skep.close();
        Case.fails(PluginException.Closed.class, "skep process has ended", () -> orphan.get().act("sleep", null));
    }

    static void denials() throws Exception {
        String file = Files.writeString(Path.of("data.txt").toAbsolutePath(), "figures").toString();
        try (Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class, "--read", file).open()) {
            Case.same("figures", plugin.get().act("read", file));
        }
        try (Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class).open()) {
            for (int round = 0; round < 2; round++) {
                Denial denial = Case.fails(PluginException.Denied.class, "denied: read",
                        () -> plugin.get().act("read", file)).denials().get(0);
                Case.same(true, denial.target().equals(file) && denial.grant().startsWith("--read "));
            }
            // What an earlier call was refused is not blamed for a later exception.
            Case.same("false", plugin.get().act("peek", file));
            // The gate hears of a refusal just after the guest does, and this waits for that.
            Case.same(false, plugin.denials().isEmpty());
            Case.fails(PluginException.Thrown.class, "unrelated", () -> plugin.get().act("throw", "unrelated"));
            Case.same(file, plugin.denials().get(0).target());
        }
    }

    static void forgeries() {
        PluginBuilder<Api.Actor> builder = Case.plugin(Api.Actor.class);
        // The first call opens the plugin, so this is the id of the one that sends the frame.
        String id = "0200000000000000";
        // No frame at all, an unknown kind, an answer to no call, a cancellation, and a frame that is too long.
        for (String frame : List.of("", "0109" + id, "0101" + "09".repeat(8) + "00", "0104" + id,
                "01".repeat(40_000))) {
            try (Plugin<Api.Actor> plugin = builder.open()) {
                Case.fails(PluginException.Closed.class, "broken", () -> plugin.get().act("frame", frame));
            }
        }
        // A number for text, and text of two thousand million characters.
        for (String frame : List.of("0101" + id + "030100000000000000", "0101" + id + "05ffffff7f")) {
            try (Plugin<Api.Actor> plugin = builder.open()) {
                Case.fails(PluginException.BadValue.class, "Actor.act", () -> plugin.get().act("frame", frame));
            }
        }
    }

    private static <E extends Throwable> E ends(PluginBuilder<Api.Actor> builder, String deed, Class<E> type,
            String text, Consumer<Plugin<?>> before) {
        try (Plugin<Api.Actor> plugin = builder.open()) {
            Case.same("alive", plugin.get().act("say", "alive"));
            before.accept(plugin);
            E thrown = Case.fails(type, text, () -> plugin.get().act(deed, null));
            Case.same(thrown, Case.fails(PluginException.Closed.class, "has ended", () -> plugin.get().act("say", ""))
                    .getCause());
            Case.same(false, plugin.isOpen());
            return thrown;
        }
    }
}
