package skep.kotlin;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import skep.compiler.Pack;
import skep.compiler.Reply;

/** The Kotlin compiler's cell. Each call of {@code main} answers one request from standard input. */
public final class Main {
    private static final int WARM_UP_ROUNDS = 12;
    private static final String REHEARSED = "Stock.kt";

    private static List<Pack.Item> rehearsal;

    private Main() {}

    public static void main(String[] unused) throws IOException {
        System.out.write(Kotlinc.compile(rehearsal != null ? rehearsal : Pack.receive(System.in)).toBytes());
        System.out.flush();
    }

    /** Runs in the template. */
    public static void warm(Map<String, byte[]> samples) throws IOException {
        if (Boolean.getBoolean("skep.brief")) return;
        for (int round = 0; round < WARM_UP_ROUNDS; round++) {
            for (String name : samples.keySet()) {
                if (name.endsWith(".kt")) Kotlinc.compile(request(name, samples));
            }
        }
    }

    /** Runs in the template, after its last collection. */
    public static void settle(Map<String, byte[]> samples) throws IOException {
        Reply reply = Kotlinc.compile(request(REHEARSED, samples));
        if (reply.verdict() != Reply.Verdict.COMPILED) throw new IllegalStateException(reply.messages());
    }

    /** Makes the next job a sample. */
    public static void rehearse(Map<String, byte[]> samples) throws IOException {
        rehearsal = request(REHEARSED, samples);
    }

    private static List<Pack.Item> request(String name, Map<String, byte[]> samples) {
        return List.of(new Pack.Item("name", name.getBytes(StandardCharsets.UTF_8)), new Pack.Item("text", samples.get(name)));
    }
}
