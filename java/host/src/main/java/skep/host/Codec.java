package skep.host;

/**
 * Lets a class cross in the form of a type that can. Register it with {@link PluginBuilder#codec}.
 * The cell gets its class file, and each side makes one, with a constructor that has no parameters.
 *
 * @param <T> the class, which includes its subclasses
 * @param <F> its form, such as {@code String} or a record
 */
public interface Codec<T, F> {
    /** Neither takes nor returns null. */
    F encode(T value);

    /** In the host, the form is the plugin's word: throw if it is wrong, or would cost too much. */
    T decode(F form);
}
