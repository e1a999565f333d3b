import java.io.*;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.CompletableFuture;

public class Widener implements Kinds.Wide {
    public Object echo(Object value) { return value; }

    public <T extends Comparable<T>> T larger(T one, T other) { return one.compareTo(other) > 0 ? one : other; }

    @SuppressWarnings("rawtypes")
    public Map raw(List values) { return Map.of("values", values); }

    public Object stranger() { return this; }

    public Kinds.Order order(Kinds.Order order) { return order; }

    public Kinds.Order forged() {
        try {
            Kinds.Order order = new Kinds.Order();
            java.lang.reflect.Field count = Kinds.Order.class.getDeclaredField("count");
            count.setAccessible(true);
            count.set(order, -1);
            return order;
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException(failure);
        }
    }

    public Kinds.Account account(Kinds.Account account) { return account; }

    public Throwable exception(Throwable thrown) { return thrown; }

    public Properties properties(Properties properties) { return properties; }

    public ByteBuffer buffer(ByteBuffer buffer) { return buffer; }

    public void copy(Reader from, Writer to) throws IOException { from.transferTo(to); }

    public BitSet bits(BitSet bits) { return bits; }

    public String use(Kinds.Database database) {
        String seen = database.query("select", 9).toString();
        try {
            database.drop();
        } catch (NoSuchMethodError hidden) {
            seen += ", with no drop";
        }
        if (Kinds.Database.class.getDeclaredFields().length == 0) seen += ", no fields";
        try (InputStream file = Widener.class.getResourceAsStream("/Kinds$Database.class")) {
            return new String(file.readAllBytes(), StandardCharsets.UTF_8).contains("own") ? seen : seen
                    + " and no secret";
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public Kinds.TextRule rule(Kinds.TextRule own) { return own == null ? new LengthRule() : own; }

    public Kinds.Endless<String> endless() { return next(); }

    public CompletableFuture<Map<String, Object>> future(Map<String, Object> value) {
        return value == null ? new CompletableFuture<>() : CompletableFuture.completedFuture(value);
    }

    public void fail(Throwable thrown, List<Kinds.Order> changed) throws Exception {
        changed.forEach(order -> order.setCount(9));
        throw new IOException("wrapped", thrown);
    }

    private static <T> Kinds.Endless<T> next() { return Widener::next; }
}
