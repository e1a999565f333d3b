package skep.tester;

import java.util.Optional;
import java.util.StringJoiner;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.TestTag;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;

/** Tells the supervisor of each node of JUnit's tree: what it is, when it starts, and how it ends. */
final class Reporter implements TestExecutionListener {
    private final Capture capture;
    private final Loader loader;
    private long started;
    /** Whether each test is to have a cell to itself. */
    boolean isFresh;
    private boolean hasMadeTests;

    Reporter(Capture capture, Loader loader) {
        this.capture = capture;
        this.loader = loader;
    }

    /** Such as {@code shop.SumTest#adds(int, String[])}, as the compiler's inventory spells it too. */
    static String key(Optional<TestSource> source) {
        if (!(source.orElse(null) instanceof MethodSource named)) return "";
        StringJoiner key = new StringJoiner(", ", named.getClassName() + "#" + named.getMethodName() + "(", ")");
        try {
            boolean hasParameters = named.getMethodParameterTypes() != null && !named.getMethodParameterTypes().isEmpty();
            for (Class<?> type : hasParameters ? named.getJavaMethod().getParameterTypes() : new Class<?>[0]) key.add(type.getSimpleName());
        } catch (RuntimeException noSuchMethod) {
            // A custom runner may name its tests as it likes.
        }
        return key.toString();
    }

    /** Describes every node, parents first. */
    void describe(TestPlan plan) {
        for (TestIdentifier root : plan.getRoots()) describe(plan, root);
    }

    @Override
    public void dynamicTestRegistered(TestIdentifier node) {
        hasMadeTests = true;
        describe(node);
    }

    @Override
    public void executionSkipped(TestIdentifier node, String reason) {
        Wire.send('F', node.getUniqueId(), "skipped", String.valueOf(reason), "", "0");
    }

    @Override
    public void executionStarted(TestIdentifier node) {
        capture.restart();
        Wire.send('S', node.getUniqueId());
        started = System.nanoTime();
    }

    @Override
    public void executionFinished(TestIdentifier node, TestExecutionResult result) {
        Throwable thrown = result.getThrowable().orElse(null);
        if (thrown != null) Wire.endIfOutOfMemory(thrown);
        String nanoseconds = Long.toString(System.nanoTime() - started);
        // JUnit 4 would leave the next test interrupted.
        Thread.interrupted();
        TestExecutionResult.Status status = result.getStatus();
        boolean failed = status == TestExecutionResult.Status.FAILED;
        String verdict = failed ? Failure.kind(thrown, loader) : status == TestExecutionResult.Status.SUCCESSFUL ? "passed" : "skipped";
        String message = thrown == null ? "" : Failure.message(thrown);
        String trace = failed ? Failure.trace(thrown) : "";
        // Last, since the methods of what was thrown may be the submission's too.
        String changed = node.isTest() ? Fixtures.check() : null;
        Coverage.send();
        if (changed != null) Wire.send('F', node.getUniqueId(), "changed", changed, "", nanoseconds);
        else Wire.send('F', node.getUniqueId(), verdict, message, trace, nanoseconds);
        capture.restart();
        if (!node.isTest() || Resume.done.contains(node.getUniqueId())) return;
        // JUnit's own time-outs abandon a thread, which would go on to slow the next tests.
        boolean isCrowded = failed && message.contains("timed out after") && hasAbandonedThread();
        if (changed != null || isCrowded || isFresh && hasMadeTests || SharedState.isChanged()) Wire.end(Wire.RETIRED);
    }

    private void describe(TestPlan plan, TestIdentifier node) {
        describe(node);
        for (TestIdentifier child : plan.getChildren(node)) describe(plan, child);
    }

    private void describe(TestIdentifier node) {
        String type = node.getSource().orElse(null) instanceof ClassSource named ? named.getClassName() : "";
        StringBuilder tags = new StringBuilder();
        for (TestTag tag : node.getTags()) tags.append(tag.getName()).append(' ');
        Wire.send(node.isTest() ? 'T' : 'C', node.getUniqueId(), node.getParentId().orElse(""), type, key(node.getSource()),
                node.getLegacyReportingName(), node.getDisplayName(), tags.toString());
    }

    private static boolean hasAbandonedThread() {
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            String name = thread.getName();
            boolean isJunits = name.equals("Time-limited test") || name.startsWith("junit-timeout-thread");
            if (isJunits && thread.getState() == Thread.State.RUNNABLE) return true;
        }
        return false;
    }
}
