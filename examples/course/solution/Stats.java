public class Stats {
    public static int sum(int[] values) {
        return java.util.Arrays.stream(values).sum();
    }

    public static int max(int[] values) {
        return java.util.Arrays.stream(values).max().orElseThrow();
    }
}
