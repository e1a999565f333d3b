package skep.compiler;

import com.sun.tools.javac.file.CacheFSInfo;
import com.sun.tools.javac.file.JavacFileManager;
import com.sun.tools.javac.util.Context;
import com.sun.tools.javac.util.Log;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import javax.tools.FileObject;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardLocation;

/**
 * javac's own file manager, but for keeping classes in memory. Behind a wrapper, javac would not
 * know it, and would leave out some warnings, such as those about internal classes.
 */
final class MemoryOutput extends JavacFileManager {
    final List<Reply.ClassFile> classes = new ArrayList<>();

    MemoryOutput(PrintWriter messages) throws IOException {
        super(contextFor(messages), true, StandardCharsets.UTF_8);
        setLocation(StandardLocation.SOURCE_PATH, List.of());
        // Or a plugin on the class path could start itself.
        setLocation(StandardLocation.ANNOTATION_PROCESSOR_PATH, List.of());
    }

    @Override
    public JavaFileObject getJavaFileForOutput(Location at, String name, JavaFileObject.Kind kind, FileObject source) {
        String path = name.replace('.', '/') + kind.extension;
        return new SimpleJavaFileObject(Source.uriOf(path), kind) {
            @Override
            public OutputStream openOutputStream() {
                return new ByteArrayOutputStream() {
                    @Override
                    public void close() {
                        classes.add(new Reply.ClassFile(path, source.getName(), toByteArray()));
                    }
                };
            }
        };
    }

    private static Context contextFor(PrintWriter messages) {
        Context context = new Context();
        context.put(Log.errKey, messages);
        CacheFSInfo.preRegister(context);
        return context;
    }
}
