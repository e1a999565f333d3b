package skep.tester;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.Attributes;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;

/**
 * Starts Byte Buddy's agent, which Mockito's inline mocks need. Mockito would attach it from
 * another process. This loads it as {@code java -jar} loads a jar's own agent, and does so in the
 * cell, so that the template can still be forked.
 */
final class Agent {
    private Agent() {}

    static void start() throws IOException, ReflectiveOperationException {
        Manifest manifest = new Manifest();
        Attributes attributes = manifest.getMainAttributes();
        attributes.put(Attributes.Name.MANIFEST_VERSION, "1.0");
        attributes.putValue("Launcher-Agent-Class", "net.bytebuddy.agent.Installer");
        attributes.putValue("Can-Redefine-Classes", "true");
        attributes.putValue("Can-Retransform-Classes", "true");
        Path jar = Path.of(System.getProperty("java.io.tmpdir"), "agent.jar");
        new JarOutputStream(Files.newOutputStream(jar), manifest).close();
        Class.forName("sun.instrument.InstrumentationImpl").getMethod("loadAgent", String.class).invoke(null, jar.toString());
        // The jar is now on the class path, where the submission must not put one of its own.
        Agent.class.getResource("/META-INF/none");
        Files.delete(jar);
    }
}
