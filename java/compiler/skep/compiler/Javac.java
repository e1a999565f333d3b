package skep.compiler;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import skep.compiler.Reply.Verdict;

/**
 * Compiles a request as a fresh javac would, and says whose fault a failure is.
 *
 * <p>Most of a small compilation is setting up modules and reading the platform's classes. So a
 * session is kept for the next job with the same options. Wherever its past could show in the
 * result, the job is compiled in a new one.
 */
final class Javac {
    private static final int MAX_SESSIONS = 4;
    /** A session keeps the names that it has seen, and a few trees. This bounds them. */
    private static final long MAX_BYTES_PER_SESSION = 4 << 20;
    /** So small a job counts as this much. */
    private static final long LEAST_BYTES_PER_JOB = 1 << 10;
    private static final String LIBRARIES = System.getProperty("java.class.path");
    /** The class path of a JVM with no libraries. */
    private static final String NO_LIBRARIES = "/skep/none";

    /** By their options, the one used longest ago first. */
    private final Map<List<String>, Session> sessions = new LinkedHashMap<>();
    /** For what many jobs share: the outline of a course, and its compiled tests. */
    final Memo memo = new Memo();

    Reply compile(Request request) throws IOException {
        Reply reply = compileInKeptSession(request);
        if (reply != null) return reply;
        List<String> options = new ArrayList<>(request.options);
        if (request.classPath != null) options.addAll(List.of("--class-path", request.classPath));
        try (Session session = new Session(options)) {
            reply = session.compile(request.stages);
            if (reply.verdict() != Verdict.ERRORS) return reply;
            if (request.classPath == null && lacksLibrary(session)) return new Reply(Verdict.SETUP, reply.messages());
        }
        if (request.options.isEmpty() && LIBRARIES.equals(NO_LIBRARIES)) return reply;
        try (Session session = new Session(request.options)) {
            Reply probed = probe(session);
            return probed.verdict() == Verdict.COMPILED ? reply : new Reply(Verdict.SETUP, probed.messages());
        }
    }

    /** Drops every session and result. */
    void forget() throws IOException {
        for (Session session : sessions.values()) session.close();
        sessions.clear();
        memo.clear();
    }

    /** Returns null if the request needs a session of its own. */
    private Reply compileInKeptSession(Request request) throws IOException {
        if (!request.mayReuse || request.classPath != null || !Cleaner.KNOWS_THIS_JDK || hasModule(request)) return null;
        Session session = sessions.remove(request.options);
        if (session == null) {
            session = new Session(request.options);
            // What javac says of its options and libraries, it says only once.
            Reply probed = probe(session);
            if (probed.verdict() != Verdict.COMPILED || !probed.messages().isEmpty() || !session.clean()) {
                session.close();
                return null;
            }
        }
        Reply reply = session.compile(request.stages, memo);
        boolean isAsFresh = session.isAsFresh();
        session.bytesSeen += Math.max(request.bytes, LEAST_BYTES_PER_JOB);
        if (session.bytesSeen < MAX_BYTES_PER_SESSION && session.clean()) keep(request.options, session);
        else session.close();
        // The job is to have all of the heap.
        if (reply.verdict() == Verdict.MEMORY) forget();
        return isAsFresh ? reply : null;
    }

    private void keep(List<String> options, Session session) throws IOException {
        sessions.put(options, session);
        if (sessions.size() > MAX_SESSIONS) sessions.remove(sessions.keySet().iterator().next()).close();
    }

    /** Compiles an empty source, which only the options or the libraries can keep from compiling. */
    private static Reply probe(Session session) throws IOException {
        for (String library : LIBRARIES.split(File.pathSeparator)) {
            // javac passes over a folder that it cannot list.
            if (!library.equals(NO_LIBRARIES) && !Files.isReadable(Path.of(library))) {
                return new Reply(Verdict.SETUP, "error: a cell cannot read " + library + "\n");
            }
        }
        return session.compile(List.of(List.of(new Source("Empty.java", "", true))));
    }

    /** A class that a library needs is missing, or one of its class files cannot be read. */
    private static boolean lacksLibrary(Session session) {
        return session.couldNotLoadClass() && !LIBRARIES.equals(NO_LIBRARIES);
    }

    private static boolean hasModule(Request request) {
        for (List<Source> stage : request.stages) {
            for (Source source : stage) {
                if (source.getName().endsWith("module-info.java")) return true;
            }
        }
        return false;
    }
}
