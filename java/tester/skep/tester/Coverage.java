package skep.tester;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.analysis.ICounter;
import org.jacoco.core.analysis.ISourceFileCoverage;
import org.jacoco.core.data.ExecutionData;
import org.jacoco.core.data.ExecutionDataStore;
import org.jacoco.core.instr.Instrumenter;

/** Line and branch coverage, by JaCoCo's library. It needs no agent, so the cell can be warm. */
public final class Coverage {
    private static final int INVOKESTATIC = 184;
    /** The stack that the three arguments of {@link #probes} take. */
    private static final int STACK = 4;
    /** JaCoCo refuses a class file that is newer than itself, though it may hold nothing new. */
    private static final byte JAVA_14 = 58;
    private static final int MAJOR_VERSION = 7;

    private static final Map<String, Probes> CLASSES = new HashMap<>();

    /** Those that have been reached, and those that the supervisor has been told of. */
    private record Probes(long id, boolean[] reached, boolean[] sent) {}

    private Coverage() {}

    /** Instrumented classes call this. */
    public static synchronized boolean[] probes(long id, String name, int count) {
        return CLASSES.computeIfAbsent(name, key -> new Probes(id, new boolean[count], new boolean[count])).reached;
    }

    static byte[] instrument(String name, byte[] bytes) {
        try {
            byte[] instrumented = JaCoCo.instrument(name, asOlder(bytes));
            instrumented[MAJOR_VERSION] = bytes[MAJOR_VERSION];
            return instrumented;
        } catch (IOException unreadable) {
            // It then shows as not covered, or the analysis says what is wrong.
            return bytes;
        }
    }

    /** After each test, since the next may end the cell. */
    static synchronized void send() {
        for (var type : CLASSES.entrySet()) {
            Probes probes = type.getValue();
            if (Arrays.equals(probes.reached, probes.sent)) continue;
            System.arraycopy(probes.reached, 0, probes.sent, 0, probes.sent.length);
            StringBuilder flags = new StringBuilder();
            for (boolean isReached : probes.sent) flags.append(isReached ? '1' : '0');
            Wire.sendWhole('V', type.getKey().replace('/', '.'), Long.toString(probes.id), flags.toString());
        }
    }

    /** Sends the figures of each source file, given the probes that all cells together reached. */
    static void analyse(Setup setup) throws IOException {
        JaCoCo.analyse(setup);
    }

    private static byte[] asOlder(byte[] bytes) {
        byte[] older = bytes.clone();
        older[MAJOR_VERSION] = (byte) Math.min(bytes[MAJOR_VERSION], JAVA_14);
        return older;
    }

    /** Apart, so that the rest links where there is no JaCoCo. */
    private static final class JaCoCo {
        static byte[] instrument(String name, byte[] bytes) throws IOException {
            return new Instrumenter((id, type, count, code) -> {
                code.visitLdcInsn(id);
                code.visitLdcInsn(type);
                code.visitLdcInsn(count);
                code.visitMethodInsn(INVOKESTATIC, "skep/tester/Coverage", "probes", "(JLjava/lang/String;I)[Z", false);
                return STACK;
            }).instrument(bytes, name);
        }

        static void analyse(Setup setup) throws IOException {
            ExecutionDataStore store = new ExecutionDataStore();
            for (var type : setup.probes.entrySet()) {
                String[] idAndFlags = new String(type.getValue(), StandardCharsets.UTF_8).split(" ");
                boolean[] reached = new boolean[idAndFlags[1].length()];
                for (int at = 0; at < reached.length; at++) reached[at] = idAndFlags[1].charAt(at) == '1';
                store.put(new ExecutionData(Long.parseLong(idAndFlags[0]), type.getKey().replace('.', '/'), reached));
            }
            CoverageBuilder builder = new CoverageBuilder();
            Analyzer analyzer = new Analyzer(store, builder);
            for (String name : setup.loader.measured()) analyzer.analyzeClass(asOlder(setup.loader.read(name)), name);
            for (ISourceFileCoverage file : builder.getSourceFiles()) {
                StringBuilder missed = new StringBuilder();
                for (int line = Math.max(file.getFirstLine(), 1); line <= file.getLastLine(); line++) {
                    ICounter instructions = file.getLine(line).getInstructionCounter();
                    if (instructions.getTotalCount() > 0 && instructions.getCoveredCount() == 0) missed.append(line).append(' ');
                }
                String path = file.getPackageName().isEmpty() ? file.getName() : file.getPackageName() + "/" + file.getName();
                Wire.sendWhole('A', path, figures(file.getLineCounter()) + figures(file.getBranchCounter()) + missed);
            }
        }

        private static String figures(ICounter counter) {
            return counter.getCoveredCount() + " " + counter.getTotalCount() + " ";
        }
    }
}
