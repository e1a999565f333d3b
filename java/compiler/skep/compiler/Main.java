package skep.compiler;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import skep.compiler.outline.Outline;

/** The compiler's cell. Each call of {@code main} answers one request from standard input. */
public final class Main {
    private static final int WARM_UP_SESSIONS = 5;
    private static final int ROUNDS_PER_SESSION = 5;
    private static final String REHEARSED = "Ledger.java";
    private static final String REHEARSED_TEST = "StockTest.junit-source";
    private static final String BROKEN = "class Broken { int f(String s) { return s.size() + g(1) + s; } void v() { int i; i++ } }";
    private static final boolean HAS_JUNIT = has("org/junit/jupiter/params/ParameterizedTest.class") && has("org/junit/Test.class");

    private static final Javac JAVAC = new Javac();
    private static Request rehearsal;

    private Main() {}

    public static void main(String[] unused) throws IOException {
        Request request = rehearsal != null ? rehearsal : new Request(Pack.receive(System.in));
        System.out.write((request.question.isEmpty() ? JAVAC.compile(request) : outline(request)).toBytes());
        System.out.flush();
    }

    /** Runs in the template. It leaves a context that has read the platform's common classes. */
    public static void warm(Map<String, byte[]> samples) throws IOException {
        if (Boolean.getBoolean("skep.brief")) return;
        for (int session = 0; session < WARM_UP_SESSIONS; session++) {
            JAVAC.forget();
            for (int round = 0; round < ROUNDS_PER_SESSION; round++) compileAll(samples);
            JAVAC.compile(request("Broken.java", BROKEN));
            Request fresh = request("Broken.java", BROKEN.replace("i++", ""));
            fresh.mayReuse = false;
            JAVAC.compile(fresh);
            System.gc();
        }
    }

    /** Runs in the template, after its last collection. */
    public static void settle(Map<String, byte[]> samples) throws IOException {
        if (Boolean.getBoolean("skep.brief")) compileSample(rehearsed(), samples);
        else compileAll(samples);
    }

    /** Makes the next job a sample. */
    public static void rehearse(Map<String, byte[]> samples) throws IOException {
        rehearsal = sample(rehearsed(), samples);
    }

    private static Reply outline(Request request) throws IOException {
        List<String> inputs = new ArrayList<>(List.of(request.question.size() + " words, " + request.options.size() + " options"));
        inputs.addAll(request.question);
        inputs.addAll(request.options);
        request.stages.get(0).forEach(source -> source.addTo(inputs));
        try {
            List<Reply.ClassFile> answer = JAVAC.memo.get(inputs);
            if (answer == null) {
                answer = List.of(new Reply.ClassFile("answer", "", Outline.of(List.copyOf(request.stages.get(0)), request.question, request.options)));
                if (request.question.get(0).equals("course")) JAVAC.memo.put(inputs, answer);
            }
            return new Reply(Reply.Verdict.COMPILED, "", answer);
        } catch (RuntimeException | Error thrown) {
            // The compiler says so if the options or the libraries are at fault.
            Reply probed = JAVAC.compile(request("Empty.java", "", request.options));
            return probed.verdict() == Reply.Verdict.COMPILED ? Reply.of(thrown) : new Reply(Reply.Verdict.SETUP, probed.messages());
        }
    }

    private static Request request(String name, String text, List<String> options) throws IOException {
        Request request = request(name, text);
        request.options.addAll(options);
        return request;
    }

    private static String rehearsed() {
        return HAS_JUNIT ? REHEARSED_TEST : REHEARSED;
    }

    private static void compileAll(Map<String, byte[]> samples) throws IOException {
        for (String name : samples.keySet()) {
            if (name.endsWith(".java") || HAS_JUNIT && name.endsWith(".junit-source")) compileSample(name, samples);
        }
        if (!HAS_JUNIT) return;
        Request graded = sample(REHEARSED, samples);
        graded.stages.add(sample(REHEARSED_TEST, samples).stages.get(0));
        JAVAC.compile(graded);
    }

    /** If the libraries keep a sample from compiling, each job finds that out and says why. */
    private static void compileSample(String name, Map<String, byte[]> samples) throws IOException {
        Reply reply = JAVAC.compile(sample(name, samples));
        reply.toBytes();
        if (reply.verdict() == Reply.Verdict.COMPILED && name.endsWith(".junit-source")) Outline.warm(List.copyOf(sample(name, samples).stages.get(0)), name.equals(REHEARSED_TEST));
    }

    private static Request sample(String name, Map<String, byte[]> samples) throws IOException {
        return request(name.replace(".junit-source", ".java"), new String(samples.get(name), StandardCharsets.UTF_8));
    }

    private static Request request(String name, String text) throws IOException {
        List<Pack.Item> items = Pack.read(new Pack().add("reuse", "").add("name", name).add("text", text).toBytes());
        return new Request(items);
    }

    private static boolean has(String resource) {
        return ClassLoader.getSystemResource(resource) != null;
    }
}
