public class Stats {
    public static int sum(int[] values) {
        int sum = 0;
        int i = 0;
        while (i < values.length) {
            sum += values[i];
        }
        return sum;
    }

    public static int max(int[] values) {
        int max = values[0];
        for (int value : values) {
            max = Math.max(max, value);
        }
        return max;
    }
}
