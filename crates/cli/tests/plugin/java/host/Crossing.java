import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.LocalDate;
import java.time.ZonedDateTime;
import java.util.Collections;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import skep.host.Plugin;
import skep.host.PluginException;

/** What crosses as a copy, and what as a handle. */
final class Crossing {
    static final Api.Numbers NUMBERS = new Api.Numbers(true, Byte.MIN_VALUE, Short.MIN_VALUE, '\uffff',
            Integer.MIN_VALUE, Long.MAX_VALUE, 0.1f, Double.NaN, null);
    static final Api.Things THINGS = new Api.Things("\u00e9\ud83d\ude00\0\ud800", Api.Colour.GREEN, new Date(1_234_567),
            LocalDate.of(2024, 2, 29),
            ZonedDateTime.parse("2024-10-27T02:30+01:00[Europe/Paris]"), Duration.ofNanos(-1), new BigDecimal("1.50"),
                    new UUID(1, 2),
            Optional.empty(), new TreeSet<>(List.of("b", "a")), Map.of("k", Collections.nCopies(3, NUMBERS)));

    private Crossing() {}

    static void copies() throws Exception {
        try (Plugin<Api.Values> plugin = Case.plugin(Api.Values.class).sizeLimit(8 << 20).open()) {
            Api.Values values = plugin.get();
            Case.same(3, values.apply("abc"));
            Case.same(NUMBERS, values.echo(NUMBERS));
            Case.same(THINGS, values.echo(THINGS));
            Case.same(null, values.echo((Api.Things) null));
            Api.Tree<String> tree = new Api.Fork<>(Collections.nCopies(5000, new Api.Leaf<>("leaf")));
            Case.same(tree, values.echo(tree));

            Random random = new Random(8);
            Api.Arrays sent = new Api.Arrays(new boolean[] {true, false}, new byte[] {-1}, new short[] {-2},
                    "x".repeat(40_001).toCharArray(),
                    random.ints(70_001).toArray(), random.longs(3).toArray(), new float[] {-0f},
                            new double[][] {random.doubles(300_000).toArray(), null, {}}, new String[] {"", null});
            Api.Arrays back = values.echo(sent);
            for (var component : Api.Arrays.class.getRecordComponents()) {
                Case.same(component.getAccessor().invoke(sent), component.getAccessor().invoke(back));
            }

            Case.same(5L, Case.fails(Api.Overdrawn.class, "overdrawn by 5", () -> values.withdraw(15)).by);
            IOException declared = Case.fails(IOException.class, "no ledger", () -> values.withdraw(0));
            Case.same(java.io.FileNotFoundException.class, declared.getClass());
            PluginException.Thrown undeclared =
                    Case.fails(PluginException.Thrown.class, "Echo$1: odd \ufffd[2J", () -> values.withdraw(1));
            Case.same(true, undeclared.trace().contains("Echo.withdraw"));

            Case.same(8_000_000, values.zeros(8_000_000).length);
            Case.fails(PluginException.BadValue.class, "size limit", () -> values.zeros(9 << 20));
            Case.fails(PluginException.BadValue.class, "size limit",
                    () -> values.echo(new Api.Fork<>(Collections.nCopies(200_000, new Api.Leaf<>("")))));
            Case.same(true, values.nest(20) instanceof Api.Fork);
            Case.fails(PluginException.BadValue.class, "nest more than 100", () -> values.nest(40));
            Case.same(NUMBERS, values.echo(NUMBERS));
            Case.same(List.of("ok", Case.isWarm), List.of(plugin.finish().status(), plugin.finish().warm()));
        }
    }

    static void handles() throws Exception {
        try (Plugin<Api.Values> plugin = Case.plugin(Api.Values.class).open()) {
            Api.Values values = plugin.get();
            Api.Counter one = values.counter(1);
            Api.Counter other = values.counter(100);
            Case.same(List.of(1, 2, 100), List.of(one.next(), one.next(), other.next()));
            Case.same(true, values.echo(one) == one);
            Api.Counter own = new AtomicInteger(1)::getAndIncrement;
            Case.same(true, values.echo(own) == own);
            Case.same(5050, values.sum(own, 100));
            Case.same(true, plugin.revoke(one));
            Case.fails(PluginException.Revoked.class, "Counter", one::next);
            Case.fails(PluginException.Revoked.class, "Counter", () -> values.echo(one));
            Case.same(101, other.next());

            Case.same(7, values.twice(n -> values.apply("x".repeat(n + 1)), 5));
            Case.same(4000, IntStream.range(0, 2000).parallel().map(each -> values.apply("ab")).sum());

            String text = "quiet ".repeat(100_000);
            ByteArrayOutputStream copy = new ByteArrayOutputStream();
            InputStream loud = values.shout(new ByteArrayInputStream(text.getBytes()), copy);
            Case.same(true, text.toUpperCase().equals(new String(loud.readAllBytes())) && text.equals(copy.toString()));
            Case.same(true, plugin.revoke(loud));
            Case.fails(PluginException.Revoked.class, "revoked", loud::read);
            Case.same(List.of(1L, 4L, 9L), values.squares().limit(3).toList());
        }
    }

    /** More than a plugin may hold at once. */
    static void droppedHandles() {
        try (Plugin<Api.Values> plugin = Case.plugin(Api.Values.class).open()) {
            for (int i = 0; i < 120_000; i++) Case.same(0, plugin.get().sum(new AtomicInteger()::get, 0));
        }
    }
}
