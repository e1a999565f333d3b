import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import skep.host.Event;
import skep.host.Plugin;
import skep.host.PluginException;

/** Services are capabilities, and each call to one is an event. */
final class Serving {
    private Serving() {}

    static final class Safe implements Api.Vault {
        final List<String> calls = new ArrayList<>();

        @Override
        public String open(String name, int amount) throws Api.Overdrawn {
            if (name.equals("empty")) throw new Api.Overdrawn(amount);
            if (name.equals("faulty")) throw new IllegalStateException(Api.SECRET);
            calls.add(name);
            return "gold";
        }

        @Override
        public void audit() {}

        public void wipe() {
            calls.add("wiped");
        }
    }

    static void capabilities() {
        Safe safe = new Safe();
        try (Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class).service(Api.Vault.class, safe).open()) {
            Api.Actor actor = plugin.get();
            Case.same("gold", actor.act("vault", "mine"));
            Case.fails(PluginException.Thrown.class, "Overdrawn: overdrawn by 5", () -> actor.act("vault", "empty"));
            PluginException.Thrown failure = Case.fails(PluginException.Thrown.class, "the host's service failed",
                    () -> actor.act("vault", "faulty"));
            Case.same(List.of(false, Api.SECRET),
                    List.of(failure.trace().contains(Api.SECRET), failure.getSuppressed()[0].getMessage()));

            Case.same("returned", actor.act("forge", "0 audit"));
            for (String call : List.of("0 wipe", "0 getClass", "0 toString", "0 open", "1 audit", "-1 audit")) {
                Case.same("refused", actor.act("forge", call));
            }
            Case.same(true, plugin.revoke(safe));
            Case.fails(PluginException.Thrown.class, "SecurityException: this handle was revoked",
                    () -> actor.act("vault", "mine"));
            Case.same("refused", actor.act("forge", "0 audit"));
            Case.same(List.of("mine"), safe.calls);
        }
    }

    static void unreadAnswers() throws Exception {
        try (Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class).service(Api.Vault.class, new Safe()).open()) {
            plugin.get().act("deafen", null);
            while (plugin.isOpen()) {
                if (Thread.activeCount() > 500) throw new AssertionError("the host's threads grow without bound");
                Thread.sleep(20);
            }
        }
    }

    static void rules() throws Exception {
        Path policy = Files.writeString(Path.of("policy.toml"), """
                event = [
                  { name = "withdraw(name:string)", source = "host" },
                  { name = "unlock(name:string)", source = "host" },
                  { name = "Vault_audit()", source = "host" },
                ]
                rule = [
                  { name = "locked", never = "withdraw(name) AND NOT ONCE unlock(name)" },
                  { name = "master", never = 'unlock("master")' },
                  { name = "no-audit", never = "Vault_audit()", action = "kill" },
                ]
                """);
        Safe safe = new Safe();
        try (Plugin<Api.Actor> plugin = Case.plugin(Api.Actor.class).policy(policy).trace(Path.of("trace.log"))
                .service(Api.Vault.class, safe).open()) {
            Case.same("locked", Case.fails(PluginException.Denied.class, "withdraw mine",
                    () -> plugin.get().act("vault", "mine")).denials().get(0).rule());
            plugin.emit("unlock", "mine");
            Case.same("gold", plugin.get().act("vault", "mine"));
            Case.fails(PluginException.Denied.class, "master", () -> plugin.emit("unlock", "master"));
            Case.fails(PluginException.Rejected.class, "kernel's", () -> plugin.emit("read", "/"));
            // A message that goes round the proxy meets the gate all the same.
            Case.fails(PluginException.Denied.class, "no-audit", () -> {
                plugin.get().act("forge", "0 audit");
                plugin.get().act("sleep", null);
            });
            Case.same(List.of("mine"), safe.calls);
        }
        Case.same(true, Files.readString(Path.of("trace.log")).contains(" withdraw(\"mine\");"));
    }

    static void vetoes() throws Exception {
        Path folder = Files.createDirectories(Path.of("data").toAbsolutePath());
        List<String> files = new ArrayList<>();
        for (String name : List.of("open", "sh\"ut\t", "faulty")) {
            files.add(Files.writeString(folder.resolve(name), name).toString());
        }
        List<Event> seen = new CopyOnWriteArrayList<>();
        Safe safe = new Safe();
        try (Plugin<Api.Actor> plugin =
                Case.plugin(Api.Actor.class, "--read", folder.toString()).service(Api.Vault.class, safe)
                .veto(event -> seen.add(event) && event.arguments().contains(files.get(1)))
                .veto(event -> event.arguments().contains(files.get(2)) && files.get(3).isEmpty())
                .veto(event -> event.arguments().contains("theirs"))
                .open()) {
            Case.same("open", plugin.get().act("read", files.get(0)));
            for (String file : files.subList(1, 3)) {
                Case.fails(PluginException.Denied.class, "veto", () -> plugin.get().act("read", file));
            }
            Case.fails(PluginException.Denied.class, "veto", () -> plugin.get().act("vault", "theirs"));
            Case.same("gold", plugin.get().act("vault", "mine"));
        }
        Case.same(List.of("mine"), safe.calls);
        Case.same(true, seen.containsAll(List.of(new Event("read", List.of(files.get(0)), "kernel"),
                new Event("withdraw", List.of("mine", 5L), "host"))));
    }
}
