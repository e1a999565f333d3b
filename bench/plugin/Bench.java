import java.io.Serializable;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import skep.host.Plugin;
import skep.host.PluginBuilder;
import skep.host.Pool;
import skep.host.Skep;

/** The host that bench/plugin.py runs. It prints a name and a figure on each line. */
public final class Bench {
    private static final int SERVICE_CALLS = 100;
    private static final int AT_ONCE = 200;
    private static final int CALLERS = 4 * Runtime.getRuntime().availableProcessors();

    private Bench() {}

    public interface Meter {
        double read(double channel);
    }

    public static final class Order implements Serializable {
        private static final long serialVersionUID = 1;

        public String id = "A-1047", customer = "Example Ltd", street = "1 High Street", city = "Leeds";
        public String country = "GB", currency = "GBP", status = "open", note = "leave at the door";
        public int lines = 3, units = 1200, priority = 2, version = 7;
        public long created = 1_700_000_000_000L, changed = 1_700_000_360_000L, account = 90_210;
        public double net = 120.5, tax = 24.1, weight = 3.75;
        public boolean isPaid = true, isGift;
    }

    public interface Work {
        double add(double a, double b, int c);

        double[] at(double t, double[] y);

        Order echo(Order order);

        Map<String, Object> echo(Map<String, Object> map);

        int length(double[] numbers);

        double poll(Meter meter, int times);

        long processorNanos();
    }

    /** The plugin's jar, and a policy with a rule on {@code Meter_read}. */
    public static void main(String[] arguments) throws Exception {
        try (Skep skep = Skep.start()) {
            Path jar = Path.of(arguments[0]);
            PluginBuilder<Work> builder = skep.plugin(Work.class).jar(jar).warm();
            long began = System.nanoTime();
            try (Plugin<Work> plugin = builder.open()) {
                plugin.get().add(1, 2, 3);
                print("first open", (System.nanoTime() - began) / 1e6);
            }
            print("open", Timing.milliseconds(builder, work -> work.add(1, 2, 3)));
            try (Plugin<Work> plugin = builder.open()) {
                calls(plugin.get());
                fields(plugin.get());
            }
            busy(builder, skep.plugin(Work.class).jar(jar));
            print("rmi", Rmi.microseconds(new double[] {10, 5}));
            print("service", service(builder));
            print("ruled service", service(skep.plugin(Work.class).jar(jar).policy(Path.of(arguments[1]))));
            print("vetoed service", service(skep.plugin(Work.class).jar(jar).veto(event -> false)));
            many(builder);
        }
    }

    private static void calls(Work work) throws Exception {
        double[] y = {10, 5};
        print("call", Timing.microseconds(() -> work.add(1, 2, 3)));
        print("array call", Timing.microseconds(() -> work.at(0, y)));
        for (int megabytes : new int[] {1, 32}) {
            double[] numbers = new double[megabytes << 17];
            print("send " + megabytes, (megabytes << 20) / 1e3 / Timing.microseconds(() -> work.length(numbers)));
            print("echo " + megabytes, (megabytes << 21) / 1e3 / Timing.microseconds(() -> work.at(0, numbers)));
        }
        long before = work.processorNanos();
        Thread.sleep(2000);
        print("idle", (work.processorNanos() - before) / 2e6);
    }

    private static void fields(Work work) throws Exception {
        Order order = new Order();
        Map<String, Object> map = new HashMap<>();
        for (Field field : Order.class.getFields()) map.put(field.getName(), field.get(order));
        print("bean", Timing.microseconds(() -> work.echo(order)));
        print("map", Timing.microseconds(() -> work.echo(map)));
        print("rmi bean", Rmi.microseconds(echo -> echo.echo(order)));
        print("rmi map", Rmi.microseconds(echo -> echo.echo(map)));
    }

    private static void busy(PluginBuilder<Work> builder, PluginBuilder<Work> overlapping) throws Exception {
        print("callers", CALLERS);
        List<Plugin<Work>> plugins = new ArrayList<>();
        while (plugins.size() < CALLERS) plugins.add(builder.open());
        print("busy, own", busy(plugins.stream().map(Plugin::get).toList()));
        print("busy, turns", busy(List.of(plugins.get(0).get())));
        plugins.forEach(Plugin::close);
        try (Plugin<Work> plugin = overlapping.concurrent(CALLERS).open(); Pool<Work> pool =
                builder.pool(CALLERS / 2)) {
            print("busy, concurrent", busy(List.of(plugin.get())));
            print("busy, pool", busy(List.of(pool.get())));
        }
    }

    /** The time that passes for each call that any of the callers makes, in the second of two rounds. */
    private static double busy(List<Work> works) throws Exception {
        double microseconds = 0;
        for (int seconds : new int[] {3, 1}) {
            LongAdder calls = new LongAdder();
            long began = System.nanoTime();
            List<Thread> callers = new ArrayList<>();
            while (callers.size() < CALLERS) {
                Work work = works.get(callers.size() % works.size());
                callers.add(new Thread(() -> {
                    for (; System.nanoTime() - began < seconds * 1e9; calls.increment()) work.add(1, 2, 3);
                }));
            }
            callers.forEach(Thread::start);
            for (Thread caller : callers) caller.join();
            microseconds = (System.nanoTime() - began) / 1e3 / calls.sum();
        }
        return microseconds;
    }

    private static double service(PluginBuilder<Work> builder) throws Exception {
        Meter meter = channel -> channel;
        try (Plugin<Work> plugin = builder.open()) {
            return Timing.microseconds(() -> plugin.get().poll(meter, SERVICE_CALLS)) / SERVICE_CALLS;
        }
    }

    private static void many(PluginBuilder<Work> builder) throws Exception {
        long free = availableKilobytes();
        long began = System.nanoTime();
        List<Plugin<Work>> plugins = new ArrayList<>();
        while (plugins.size() < AT_ONCE) plugins.add(builder.open());
        print("at once", plugins.stream().filter(plugin -> plugin.get().add(1, 2, 3) == 6).count());
        print("all open", (System.nanoTime() - began) / 1e9);
        print("each", (free - availableKilobytes()) / 1024.0 / AT_ONCE);
        plugins.forEach(Plugin::close);
    }

    private static long availableKilobytes() throws Exception {
        String line = Files.readAllLines(Path.of("/proc/meminfo")).stream()
                .filter(each -> each.startsWith("MemAvailable")).findAny().orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", ""));
    }

    private static void print(String name, double figure) {
        System.out.printf(Locale.ROOT, "%s=%f%n", name, figure);
    }
}
