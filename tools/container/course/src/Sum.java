/** A submission that is right but for large numbers. */
class Sum {
    static long of(int a, int b) {
        return a + b;
    }
}
