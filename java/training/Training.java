import java.io.IOException;
import java.io.StringWriter;
import java.util.List;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/**
 * Compiles the samples while a JVM records which classes to archive. It goes through javac's API,
 * as a compiler's cell does, since the command line uses other classes.
 */
public final class Training {
    private Training() {}

    /** The first argument is a jar, so that the code which reads one is archived too. The rest are sources. */
    public static void main(String[] args) throws IOException {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        StringWriter messages = new StringWriter();
        try (StandardJavaFileManager files = javac.getStandardFileManager(null, null, null)) {
            var options = List.of("-XDstringConcat=inline", "-proc:none", "-encoding", "UTF-8", "-cp", args[0]);
            var sources = files.getJavaFileObjectsFromStrings(List.of(args).subList(1, args.length));
            if (!javac.getTask(messages, files, null, options, null, sources).call()) throw new IOException(messages.toString());
        }
    }
}
