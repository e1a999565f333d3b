import java.io.IOException;
import java.io.Reader;
import java.io.StringReader;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.math.BigDecimal;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.sql.SQLSyntaxErrorException;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Date;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import skep.host.Codec;
import skep.host.Plugin;
import skep.host.PluginBuilder;
import skep.host.PluginException;

/** The types that real APIs use. */
public final class Kinds {
    static final List<Object> PLAIN = Arrays.asList(null, "text", 1, 1L, (short) 1, (byte) 1, 'c', 1f, 1.0, true,
            new BigDecimal("1.50"), LocalDate.of(2024, 2, 29), new Date(5), java.sql.Date.valueOf("1500-02-01"),
            Time.valueOf("10:11:12"), Timestamp.valueOf("2024-01-01 00:00:00.123456789"), URI.create("a:b?c"),
            Path.of("/a/b"), Locale.CANADA_FRENCH, Locale.ROOT, Optional.of(1), List.of(1, Set.of("a")),
            Map.of(1, Map.of("k", 2L)), ByteBuffer.wrap(new byte[] {1, 2}), new byte[] {1}, new int[][] {{1}},
            new String[] {"a"}, new Object[] {1, "a"});

    private Kinds() {}

    public static class Order {
        private String id;
        private int count;
        private final List<Price> prices = new ArrayList<>();
        private transient String cache = "cold";
        public Order next;

        public String getId() { return id; }

        public void setId(String id) { this.id = java.util.Objects.requireNonNull(id); }

        public int getCount() { return count; }

        public void setCount(int count) {
            if (count < 0) throw new IllegalArgumentException("a negative count");
            this.count = count;
        }

        public List<Price> getPrices() { return prices; }
    }

    public static class Urgent extends Order {
        public int hours;
    }

    /** Its constructor takes the fields in another order. */
    public static final class Price {
        public final int euros;
        public final int cents;

        public Price(int cents, int euros) {
            if (cents >= 100) throw new IllegalArgumentException("too many cents");
            this.euros = euros;
            this.cents = cents;
        }
    }

    public static class Account {
        private String password = Api.SECRET;
    }

    public static final class Bits implements Codec<BitSet, long[]> {
        @Override
        public long[] encode(BitSet bits) { return bits.toLongArray(); }

        @Override
        public BitSet decode(long[] words) { return BitSet.valueOf(words); }
    }

    public static final class Database {
        final List<String> log = new ArrayList<>(List.of(Api.SECRET));

        public List<Integer> query(String text, long limit) {
            log.add(text);
            return List.of((int) limit);
        }

        public void drop() { log.clear(); }
    }

    public abstract static class Rule<T> {
        private final String name;

        protected Rule(String name) { this.name = name; }

        public final String describe(T subject) { return name + ": " + weigh(subject, 0.5, 2); }

        protected abstract double weigh(T subject, double factor, long times);

        public String advice() { return "none"; }
    }

    public abstract static class TextRule extends Rule<String> {
        protected TextRule(String name) { super(name); }
    }

    public abstract static class Stateful {
        private int runs;

        public final int run() { return ++runs; }
    }

    public interface Endless<T> { Endless<List<T>> next(); }

    public interface Wide {
        Object echo(Object value);

        <T extends Comparable<T>> T larger(T one, T other);

        @SuppressWarnings("rawtypes")
        Map raw(List values);

        Object stranger();

        Order order(Order order);

        Order forged();

        Account account(Account account);

        Throwable exception(Throwable thrown);

        Properties properties(Properties properties);

        ByteBuffer buffer(ByteBuffer buffer);

        void copy(Reader from, Writer to) throws IOException;

        BitSet bits(BitSet bits);

        String use(Database database);

        TextRule rule(TextRule own);

        Endless<String> endless();

        CompletableFuture<Map<String, Object>> future(Map<String, Object> value);

        void fail(Throwable thrown, List<Order> changed) throws Exception;

        default Thread unused() { return null; }
    }

    static PluginBuilder<Wide> wide() {
        return Case.plugin(Wide.class);
    }

    static Order order() {
        Order order = new Order();
        order.setId("a");
        order.setCount(2);
        order.getPrices().add(new Price(99, 120));
        order.next = new Order();
        return order;
    }

    static Throwable exception() {
        SQLSyntaxErrorException sql = new SQLSyntaxErrorException("near x", "42000", 7, new Api.Overdrawn(5));
        sql.setNextException(new java.sql.SQLException("and more"));
        Throwable thrown = new UncheckedIOException("outer", new IOException("middle", sql));
        thrown.addSuppressed(new AssertionError("aside"));
        return thrown;
    }

    static void plain() throws Exception {
        try (Plugin<Wide> plugin = wide().open()) {
            Wide wide = plugin.get();
            for (Object value : PLAIN) {
                Object back = wide.echo(value);
                Case.same(value, back);
                if (value instanceof Date || value instanceof Object[]) Case.same(value.getClass(), back.getClass());
            }
            Object keyed = "innermost";
            for (int depth = 0; depth < 4; depth++) keyed = Map.of(keyed, depth);
            Case.same(keyed, wide.echo(keyed));
            Object tooDeep = Map.of(keyed, 4);
            Case.fails(PluginException.BadValue.class, "deep in the keys of maps", () -> wide.echo(tooDeep));
            Case.same("b", wide.larger("a", "b"));
            Case.same(Map.of("values", List.of(1, "a")), wide.raw(List.of(1, "a")));
            Case.fails(PluginException.BadValue.class, "Kinds$Order is no plain value", () -> wide.echo(order()));
            Case.fails(PluginException.BadValue.class, "Widener is no plain value", wide::stranger);
            Case.fails(PluginException.BadValue.class, "Wide.unused: java.lang.Thread cannot cross", wide::unused);
            Case.fails(PluginException.BadValue.class, "without end", () -> {
                for (Endless<?> each = wide.endless(); ; ) each = each.next();
            });

            Throwable sent = exception();
            Throwable back = wide.exception(sent);
            Case.same(List.of(sent.toString(), sent.getCause().toString(), sent.getSuppressed()[0].toString()),
                    List.of(back.toString(), back.getCause().toString(), back.getSuppressed()[0].toString()));
            Case.same(sent.getStackTrace()[0].toString(), back.getStackTrace()[0].toString());
            SQLSyntaxErrorException sql = (SQLSyntaxErrorException) back.getCause().getCause();
            Case.same(List.of("42000", 7, "and more"),
                    List.of(sql.getSQLState(), sql.getErrorCode(), sql.getNextException().getMessage()));
            Case.same(List.of(Exception.class, "overdrawn by 5", "Api$Overdrawn"), List.of(sql.getCause().getClass(),
                    sql.getCause().getMessage(), sql.getCause().getSuppressed()[0].getMessage()));
            Case.same("outer", Case.fails(IOException.class, "wrapped", () -> wide.fail(sent, List.of())).getCause()
                    .getMessage());

            Properties defaults = new Properties();
            defaults.setProperty("user", "sa");
            Properties properties = new Properties(defaults);
            properties.setProperty("mode", "fast");
            Case.same(properties, wide.properties(properties));
            Case.same("sa", wide.properties(properties).getProperty("user"));
            ByteBuffer buffer = wide.buffer(ByteBuffer.wrap(new byte[] {1, 2, 3, 4}, 1,
                    2).order(ByteOrder.LITTLE_ENDIAN));
            Case.same(List.of((short) 0x0302, (byte) 0), List.of(buffer.getShort(), buffer.clear().get(3)));
            StringWriter written = new StringWriter();
            wide.copy(new StringReader("\u00e9\u4e16".repeat(50_000)), written);
            Case.same("\u00e9\u4e16".repeat(50_000), written.toString());
        }
    }

    static void classes() {
        Database database = new Database();
        Urgent urgent = new Urgent();
        urgent.hours = 3;
        try (Plugin<Wide> plugin = wide().open()) {
            Wide wide = plugin.get();
            Order back = wide.order(order());
            Price price = back.getPrices().get(0);
            Case.same(List.of("a", 2, 120, 99, "cold"),
                    List.of(back.getId(), back.getCount(), price.euros, price.cents, back.next.cache));
            Case.same("a negative count", Case.fails(PluginException.BadValue.class, "refused", wide::forged).getCause()
                    .getMessage());
            back.next = back;
            Case.fails(PluginException.BadValue.class, "contain themselves", () -> wide.order(back));
            Case.fails(PluginException.BadValue.class, "allow()", () -> wide.order(urgent));
            Case.fails(PluginException.BadValue.class, "private field password", () -> wide.account(new Account()));
            Case.fails(PluginException.BadValue.class, "codec()", () -> wide.bits(new BitSet()));

            TextRule rule = wide.rule(null);
            Case.same(List.of("length: 3.0", "shorten"), List.of(rule.describe("abc"), rule.advice()));
            Case.same(true, wide.rule(rule) == rule);
            Case.fails(PluginException.BadValue.class, "handle()", () -> wide.rule(new TextRule("own") {
                @Override
                protected double weigh(String subject, double factor, long times) { return 0; }
            }));
        }
        try (Plugin<Wide> plugin = wide().allow(Urgent.class, Account.class).codec(Bits.class)
                .handle(Database.class, "query").open()) {
            Wide wide = plugin.get();
            Case.same(3, ((Urgent) wide.order(urgent)).hours);
            Case.same(3, ((Urgent) ((List<?>) wide.echo(List.of(urgent))).get(0)).hours);
            Case.same(Api.SECRET, wide.account(new Account()).password);
            BitSet bits = BitSet.valueOf(new long[] {5});
            Case.same(List.of(bits, bits), List.of(wide.bits(bits), wide.echo(bits)));
            Case.same("[9], with no drop, no fields and no secret", wide.use(database));
            Case.same(List.of(Api.SECRET, "select"), database.log);
            Case.same(true, wide.echo(database) == database);
        }
        try (Plugin<TextRule> plugin = Case.plugin(TextRule.class).open()) {
            Case.same("length: 1.0", plugin.get().describe("a"));
        }
        Case.fails(IllegalArgumentException.class, "its final method run would not see the field runs",
                () -> Case.plugin(Stateful.class).open());
    }
}
