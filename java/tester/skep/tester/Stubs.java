package skep.tester;

/** What a method calls in place of a body that did not compile. */
public final class Stubs {
    private Stubs() {}

    /** The supervisor hears of it at once, so that catching the error does not make the test pass. */
    public static Error reach(int problem) {
        Wire.send('B', Integer.toString(problem));
        return new Error("this method did not compile");
    }
}
