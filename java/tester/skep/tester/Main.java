package skep.tester;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.ServiceLoader;
import java.util.Set;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestDescriptor;
import org.junit.platform.engine.TestEngine;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherConfig;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import skep.guest.Channel;

/**
 * The tester's cell. It is sent its {@link Setup}, describes the tests that JUnit finds, is told which
 * to leave out, and runs the others. With no class to test, it works out coverage.
 */
public final class Main {
    private static final Set<String> WARM_ENGINES =
            Set.of("org.junit.jupiter.engine.JupiterTestEngine", "org.junit.vintage.engine.VintageTestEngine");
    /** A suite only repeats classes that are run anyway. */
    private static final String SUITE_ENGINE = "org.junit.platform.suite.engine.SuiteTestEngine";
    // Among the ids of what to leave out: that each test gets a cell to itself, and that an earlier cell made tests.
    private static final String FRESH = "fresh";
    private static final String RESUMED = "resumed";
    private static final String SAMPLE = ".junit-class";
    private static final String REHEARSED = "StockTest";
    private static final int WARM_UP_ROUNDS = 150;
    private static final int ROUNDS_PER_COLLECTION = 25;

    /** One that has run in the template, with JUnit's own engines. */
    private static Launcher warmed;
    private static boolean hasOtherEngines;
    private static Setup rehearsal;

    private Main() {}

    public static void main(String[] args) {
        Setup setup = rehearsal != null ? rehearsal : Setup.read(Channel.ROLE.receive());
        try {
            if (setup.selected.isEmpty()) {
                Coverage.analyse(setup);
            } else {
                if (setup.needsAgent) Agent.start();
                Fixtures.protect(setup.fixtures);
                run(warmed != null && !hasOtherEngines ? warmed : launcher(engines()), setup);
            }
            Wire.end(Wire.DONE);
        } catch (Throwable thrown) {
            Wire.endIfOutOfMemory(thrown);
            Wire.send('X', Failure.involvesGuest(thrown, setup.loader) ? "failed" : "library", Failure.withCauses(thrown));
            Runtime.getRuntime().halt(0);
        }
    }

    /** Runs in the template, where no library but JUnit may be initialised. */
    public static void warm(Map<String, byte[]> samples) throws Exception {
        List<ServiceLoader.Provider<TestEngine>> engines = engines();
        hasOtherEngines = engines.removeIf(engine -> !WARM_ENGINES.contains(engine.type().getName()));
        if (engines.isEmpty()) return;
        warmed = launcher(engines);
        for (int round = 1; round <= (Boolean.getBoolean("skep.brief") ? 2 : WARM_UP_ROUNDS); round++) {
            runSamples(samples);
            if (round % ROUNDS_PER_COLLECTION == 0) System.gc();
        }
    }

    /** Runs in the template, after its last collection. */
    public static void settle(Map<String, byte[]> samples) throws Exception {
        if (warmed != null) runSamples(samples);
    }

    /** Makes the next job a sample. */
    public static void rehearse(Map<String, byte[]> samples) {
        rehearsal = sample(samples, REHEARSED);
    }

    private static void runSamples(Map<String, byte[]> samples) throws IOException, ClassNotFoundException {
        for (String name : List.of(REHEARSED, "TableTest", "VintageTest")) run(warmed, sample(samples, name));
        Thread.currentThread().setContextClassLoader(ClassLoader.getSystemClassLoader());
        Fixtures.warm();
    }

    private static Setup sample(Map<String, byte[]> samples, String selected) {
        Setup setup = Setup.read(new byte[0]);
        for (var sample : samples.entrySet()) {
            if (sample.getKey().endsWith(SAMPLE)) setup.loader.add(sample.getKey().replace(SAMPLE, ""), Loader.Author.COURSE, sample.getValue());
        }
        setup.selected.add(selected);
        return setup;
    }

    private static void run(Launcher launcher, Setup setup) throws IOException, ClassNotFoundException {
        Thread.currentThread().setContextClassLoader(setup.loader);
        Reporter reporter = new Reporter(Capture.install(setup.outputLimit), setup.loader);
        LauncherDiscoveryRequestBuilder request = request(setup.loader);
        List<Class<?>> classes = new ArrayList<>();
        for (String name : setup.selected) classes.add(Class.forName(name, false, setup.loader));
        Guard.install(setup.loader, classes);
        for (Class<?> type : classes) request.selectors(DiscoverySelectors.selectClass(type));
        TestPlan plan = launcher.discover(request.build());
        reporter.describe(plan);
        Set<String> leftOut = Wire.askWhatToLeaveOut();
        reporter.isFresh = leftOut.remove(FRESH);
        if (leftOut.remove(RESUMED)) {
            Resume.done = leftOut;
            request.configurationParameter("junit.jupiter.extensions.autodetection.enabled", "true");
        }
        if (!leftOut.isEmpty()) {
            PostDiscoveryFilter filter = node -> FilterResult.includedIf(!isLeftOut(node, leftOut));
            plan = launcher.discover(request.filters(filter).build());
        }
        launcher.execute(plan, reporter);
    }

    /** JUnit would read system properties as it goes, when the submission may have set them. So they are copied now. */
    private static LauncherDiscoveryRequestBuilder request(Loader loader) throws IOException {
        Properties settings = new Properties();
        try (InputStream file = loader.getResourceAsStream("junit-platform.properties")) {
            if (file != null) settings.load(file);
        }
        settings.putAll(System.getProperties());
        // The supervisor must know which test a limit was reached in.
        settings.put("junit.jupiter.execution.parallel.enabled", "false");
        settings.put("junit.vintage.execution.parallel.enabled", "false");
        LauncherDiscoveryRequestBuilder request = LauncherDiscoveryRequestBuilder.request().enableImplicitConfigurationParameters(false);
        for (String name : settings.stringPropertyNames()) {
            if (!name.isBlank()) request.configurationParameter(name, settings.getProperty(name));
        }
        return request;
    }

    /** The methods of a class template have no ids until it runs, so they are known by their keys. */
    private static boolean isLeftOut(TestDescriptor node, Set<String> leftOut) {
        return node != null && (leftOut.contains(node.getUniqueId().toString()) || leftOut.contains(Reporter.key(node.getSource()))
                || isLeftOut(node.getParent().orElse(null), leftOut));
    }

    private static List<ServiceLoader.Provider<TestEngine>> engines() {
        var all = ServiceLoader.load(TestEngine.class).stream();
        return new ArrayList<>(all.filter(engine -> !engine.type().getName().equals(SUITE_ENGINE)).toList());
    }

    private static Launcher launcher(List<ServiceLoader.Provider<TestEngine>> engines) {
        LauncherConfig.Builder config = LauncherConfig.builder()
                .enableTestEngineAutoRegistration(false)
                .enableLauncherSessionListenerAutoRegistration(false)
                .enableLauncherDiscoveryListenerAutoRegistration(false)
                .enableTestExecutionListenerAutoRegistration(false)
                .enablePostDiscoveryFilterAutoRegistration(false);
        for (var engine : engines) config.addTestEngines(engine.get());
        return LauncherFactory.create(config.build());
    }
}
