package skep.host;

import java.io.IOException;
import java.util.List;
import skep.wire.Scalar;

/** What a plugin's supervisor calls in the host. */
interface Listener {
    void output(byte[] bytes) throws IOException;

    void errors(byte[] bytes) throws IOException;

    boolean vetoes(String name, List<Scalar> arguments, String source);

    /** The cell has ended. */
    void ended();
}
