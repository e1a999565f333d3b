package skep.protocol;

/**
 * What came of {@link Node#fact} or {@link Node#run}.
 *
 * @param status as in skep's reports: {@code ok}, {@code exit}, {@code time-limit}, {@code error}…
 * @param exitCode the program's, or -1 if it did not exit
 * @param message why the status is not {@code ok}, or empty
 * @param output the fact, or the program's standard output
 * @param errors the program's standard error
 */
public record Outcome(String status, int exitCode, String message, byte[] output, byte[] errors) {
    public boolean isOk() {
        return status.equals("ok");
    }
}
