package skep.wire;

import java.util.List;
import java.util.Map;
import java.util.Set;

/** The one object that a cell starts with. Its handle is {@link Handles#FIRST}. */
public interface Opener {
    /**
     * A Java host's choices. The first four are its {@link TypeOptions}, with names for classes.
     *
     * @param hostClasses the classes that the host gave, none of which is the plugin's
     * @param timeZone the host's, or null if the cell has been given another
     */
    record Settings(List<String> allowed, Map<String, Set<String>> handles, List<String> codecs,
            Set<String> copiedBack, Set<String> hostClasses, boolean isConcurrent, String timeZone) {}

    /**
     * Makes the plugin's object, and returns its handle.
     *
     * @param api the type that it is called through
     * @param implementation its class, or null if that is to be found
     * @param services the host's handles for its constructor, by the names of their types
     * @param settings null if the host is not written in Java
     */
    long open(String api, String implementation, Map<String, Long> services, Settings settings)
            throws ReflectiveOperationException;

    /** Returns the handle of a {@code Supplier} of the plugin's object, as this type. */
    long view(String type) throws ReflectiveOperationException;
}
