import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;
import skep.host.Plugin;
import skep.host.PluginBuilder;
import skep.host.PluginException;

/** Finding a plugin's class, and what is refused before any call. */
final class Opening {
    private Opening() {}

    static void refusals() {
        Case.fails(IllegalArgumentException.class, "is not an interface", () -> Case.plugin(String.class).open());
        Case.fails(PluginException.Rejected.class, "--raed",
                () -> Case.plugin(Api.Actor.class).options("--raed", "/").open());
        Case.fails(PluginException.Rejected.class, "does not exist",
                () -> Case.bare(Api.Actor.class).jar(Path.of("absent.jar")).open());
        Case.fails(PluginException.Rejected.class, "reflect",
                () -> Case.plugin(Api.Actor.class).options("--deny", "reflection").open());
        Case.fails(PluginException.Rejected.class, "no class of the plugin implements",
                () -> Case.plugin(IntSupplier.class).open());
        Case.fails(PluginException.Rejected.class, "Plug.java:1: error", () -> counter("return;").open());
        Case.fails(PluginException.Rejected.class, "only the host's services",
                () -> counter("return 1; } Plug(int x) {").open());
        Case.fails(PluginException.Thrown.class, "ArithmeticException",
                () -> counter("return 1; } Plug() { int x = 0; x /= x;").open());
        PluginBuilder<Api.Counter> two = counter("return 1; } static class Inner extends Plug {");
        Case.fails(PluginException.Rejected.class, "[Plug, Plug$Inner]", two::open);
        try (Plugin<Api.Counter> plugin = two.implementation("Plug$Inner").open()) {
            Case.same(1, plugin.get().next());
        }
    }

    static void apart() throws Exception {
        Files.createDirectories(Path.of("listed/META-INF/services"));
        Files.writeString(Path.of("listed/META-INF/services/Api$Counter"), "\ufeff# chosen\r\n Plug \r\n\r\n");
        try (Plugin<Api.Counter> one = counter("return n += 1;").open();
                Plugin<Api.Counter> ten =
                        counter("return n += 10; } static class Inner extends Plug {").jar(Path.of("listed")).open()) {
            Case.same(List.of(1, 10, 2, 20),
                    List.of(one.get().next(), ten.get().next(), one.get().next(), ten.get().next()));
            Case.fails(ClassNotFoundException.class, "Plug", () -> Class.forName("Plug"));
        }
        try (Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class).open()) {
            Case.same(List.of(1, "0"), List.of(Api.class.getDeclaredFields().length, plugin.get().act("secret", null)));
        }
    }

    static void many() throws Exception {
        PluginBuilder<Api.Values> builder = Case.plugin(Api.Values.class);
        builder.open().close();
        int descriptors = new File("/proc/self/fd").list().length;
        List<Plugin<Api.Values>> plugins = new ArrayList<>();
        while (plugins.size() < 200) plugins.add(builder.open());
        for (Plugin<Api.Values> plugin : plugins) Case.same(2, plugin.get().apply("ab"));
        plugins.forEach(Plugin::close);
        Case.same(true, new File("/proc/self/fd").list().length < descriptors + 20);
    }

    private static PluginBuilder<Api.Counter> counter(String body) {
        return Case.bare(Api.Counter.class).source("Plug.java",
                "class Plug implements Api.Counter { static int n; public int next() { " + body + " } }");
    }
}
