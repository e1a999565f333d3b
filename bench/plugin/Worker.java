import java.lang.management.ManagementFactory;
import java.util.Map;

/** The plugin that bench/plugin.py times. */
public final class Worker implements Bench.Work {
    @Override
    public double add(double a, double b, int c) {
        return a + b + c;
    }

    @Override
    public double[] at(double t, double[] y) {
        return y;
    }

    @Override
    public Bench.Order echo(Bench.Order order) {
        return order;
    }

    @Override
    public Map<String, Object> echo(Map<String, Object> map) {
        return map;
    }

    @Override
    public int length(double[] numbers) {
        return numbers.length;
    }

    @Override
    public double poll(Bench.Meter meter, int times) {
        double sum = 0;
        for (int i = 0; i < times; i++) sum += meter.read(i);
        return sum;
    }

    /** Of the thread that waits for the host's calls. */
    @Override
    public long processorNanos() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }
}
