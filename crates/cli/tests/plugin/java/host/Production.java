import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import skep.host.Discovery;
import skep.host.PluginException;
import skep.host.Pool;

/** Pools, and folders of plugins. */
final class Production {
    private Production() {}

    static void pools() throws Exception {
        try (Pool<Api.Values> pool = Case.plugin(Api.Values.class).pool(2)) {
            // Each call stays in its cell until the other has begun.
            CountDownLatch both = new CountDownLatch(2);
            Api.Counter meeting = () -> {
                both.countDown();
                try {
                    return both.await(1, TimeUnit.MINUTES) ? pool.get().apply("a") : 0;
                } catch (InterruptedException interrupt) {
                    return 0;
                }
            };
            CompletableFuture<Integer> other = CompletableFuture.supplyAsync(() -> pool.get().sum(meeting, 1));
            Case.same(2, pool.get().sum(meeting, 1) + other.get());
        }
        Pool<Api.Actor> pool = Case.plugin(Api.Actor.class, "--memory", "96M").pool(1);
        Case.fails(PluginException.Limit.class, "96M", () -> pool.get().act("hoard", null));
        Case.fails(PluginException.Exited.class, "code 3", () -> pool.get().act("exit", null));
        Case.same(List.of("alive", 2L), List.of(pool.get().act("say", "alive"), pool.replacements()));
        // A cell that ends between calls fails none. On a busy machine it may end within one.
        for (int attempt = 1; !endsUnnoticed(pool); attempt++) Case.same(true, attempt < 10);
        pool.close();
        Case.fails(PluginException.Closed.class, "closed", () -> pool.get().act("say", ""));
        try (Pool<Kinds.TextRule> rules = Case.plugin(Kinds.TextRule.class).pool(1)) {
            Case.same("length: 2.0", rules.get().describe("ab"));
        }
    }

    static void discovery() throws Exception {
        Path folder = Files.createDirectories(Path.of("plugins"));
        String list = "META-INF/services/Api$Actor";
        jar(folder.resolve("a.jar"), Map.of(list, "\ufeff# two\r\nRogue\r\nAbsent\r\n".getBytes("UTF-8")));
        jar(folder.resolve("B.JAR"), Map.of(list, "Rogue".getBytes("UTF-8")));
        Files.writeString(folder.resolve("broken.jar"), "no zip");
        Files.writeString(folder.resolve("notes.txt"), "no jar");
        try (ZipFile guests = new ZipFile(Case.guests.toFile())) {
            jar(folder.resolve("library.jar"),
                    Map.of("Rogue.class", guests.getInputStream(guests.getEntry("Rogue.class")).readAllBytes()));
        }
        try (Discovery<Api.Actor> found = Case.bare(Api.Actor.class).share(Api.Vault.class, Api.Overdrawn.class)
                .discover(folder)) {
            Case.same(List.of("B.JAR", "a.jar"), found.plugins().stream().map(each -> name(each.jar())).toList());
            Case.same(List.of("broken.jar null", "a.jar Absent"),
                    found.failures().stream().map(each -> name(each.jar()) + " " + each.className()).toList());
            Case.same(List.of("library.jar"), found.libraries().stream().map(Production::name).toList());
            List<String> said = new ArrayList<>();
            Case.fails(PluginException.Rejected.class, "broken.jar did not open",
                    () -> found.forEach(actor -> said.add(actor.act("say", "hi"))));
            Case.same(List.of("hi", "hi"), said);
            Case.fails(PluginException.Exited.class, "", () -> found.plugins().get(0).plugin().get().act("exit", null));
            Case.same("hi", found.plugins().get(1).plugin().get().act("say", "hi"));
        }
    }

    private static boolean endsUnnoticed(Pool<Api.Actor> pool) throws InterruptedException {
        try {
            pool.get().act("exit later", null);
            long before = pool.replacements();
            Thread.sleep(1500);
            return pool.get().act("say", "alive").equals("alive") && pool.replacements() > before;
        } catch (PluginException.Exited withinCall) {
            return false;
        }
    }

    private static String name(Path path) {
        return path.getFileName().toString();
    }

    private static void jar(Path path, Map<String, byte[]> files) throws Exception {
        try (OutputStream file = Files.newOutputStream(path); ZipOutputStream zip = new ZipOutputStream(file)) {
            for (Map.Entry<String, byte[]> entry : files.entrySet()) {
                zip.putNextEntry(new ZipEntry(entry.getKey()));
                zip.write(entry.getValue());
            }
        }
    }
}
