package skep.compiler;

import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.List;
import javax.tools.SimpleJavaFileObject;

/** A source file in memory, under the name that messages should give it. */
final class Source extends SimpleJavaFileObject {
    private final String name;
    private final String text;
    private final boolean isAlone;

    Source(String name, String text, boolean isAlone) {
        super(uriOf(name), Kind.SOURCE);
        this.name = name;
        this.text = text;
        this.isAlone = isAlone;
    }

    @Override
    public String getName() {
        return name;
    }

    @Override
    public CharSequence getCharContent(boolean ignoreEncodingErrors) {
        return text;
    }

    /** As for {@code java Main.java}, a lone file need not be named after its public class. */
    @Override
    public boolean isNameCompatible(String simpleName, Kind kind) {
        return isAlone && kind == Kind.SOURCE && !simpleName.endsWith("-info") || super.isNameCompatible(simpleName, kind);
    }

    /** Adds all that it consists of to the inputs of a result. */
    void addTo(List<String> inputs) {
        inputs.add(name);
        inputs.add(text);
    }

    static URI uriOf(String name) {
        try {
            return new URI("memory", null, Path.of("/", name).toString(), null);
        } catch (URISyntaxException impossible) {
            throw new IllegalArgumentException(impossible);
        }
    }
}
