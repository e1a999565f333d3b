package skep.ask;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import skep.pathfinder.Pathfinder;
import skep.protocol.Arrival;
import skep.protocol.Capsule;
import skep.protocol.Neighbour;
import skep.protocol.Node;
import skep.protocol.Outcome;
import skep.protocol.Protocol;
import skep.protocol.Session;

/**
 * The protocol of {@code skep protocol ask}: runs one program on each node, and brings the answers
 * to the application that asked.
 *
 * <p>The node with the session is Pathfinder's server. Each node sends it an {@link Upload} of
 * records: its name, its links, and how the program went. From the links, the application knows
 * whom it is still waiting for. The program has a cell of its own, so whatever it does, this node
 * goes on carrying the answers of others.
 *
 * <p>It uses no lambda, which would cost each node more than all the rest of its start.
 */
public final class Ask extends Protocol implements Pathfinder.Listener, Consumer<Outcome>, Node.Task {
    /** A node that has had no way to the server at two checks in a row gives up. */
    private static final Duration CHECK_PERIOD = Duration.ofSeconds(30);

    private Pathfinder pathfinder;
    private Upload upload;
    private boolean wasConnected = true;
    /** On the server: the application, and for each node the way to answer its latest request. */
    private Session asker;
    private final Map<String, Consumer<byte[]>> responders = new HashMap<>();

    /** The application has gone. This goes over every link, since the tree may be changing. */
    record Over() implements Capsule<Ask> {
        @Override
        public void arrive(Ask ask, Arrival arrival) {
            arrival.multicast(this);
            ask.node().end();
        }
    }

    @Override
    protected void start() throws IOException {
        runProgram();
        pathfinder = companion(Pathfinder.class);
        pathfinder.listen(this);
        upload = new Upload(node(), pathfinder);
        upload.add('N', node().name().getBytes(UTF_8));
        for (Neighbour neighbour : node().allNeighbours()) {
            if (!node().neighbours().contains(neighbour)) linkDown(neighbour);
        }
        node().every(CHECK_PERIOD, this);
    }

    /** The resource {@code question} is the time limit in milliseconds and the arguments, with NUL between them. */
    private void runProgram() throws IOException {
        List<String> withheld = new ArrayList<>();
        for (String grant : node().withheld()) {
            if (!grant.startsWith("border ")) withheld.add(grant);
        }
        if (!withheld.isEmpty()) {
            String reason = "it does not grant " + String.join(", ", withheld);
            // After the news of the links, as a program's outcome would be.
            node().after(Duration.ZERO, new Refusal(this, reason));
            return;
        }
        try (InputStream question = Ask.class.getResourceAsStream("/question")) {
            List<String> words = Arrays.asList(new String(question.readAllBytes(), UTF_8).split("\0", -1));
            Duration time = Duration.ofMillis(Long.parseLong(words.get(0)));
            node().run("program.jar", words.subList(1, words.size()), time, this);
        }
    }

    private record Refusal(Ask ask, String reason) implements Node.Task {
        @Override
        public void run() {
            ask.accept(new Outcome("refused", -1, reason, new byte[0], new byte[0]));
        }
    }

    /** The program has ended. */
    @Override
    public void accept(Outcome outcome) {
        upload.add('O', outcome.output());
        upload.add('E', outcome.errors());
        upload.add('X', (outcome.status() + " " + outcome.exitCode() + " " + outcome.message()).getBytes(UTF_8));
        upload.open();
    }

    @Override
    protected void linkUp(Neighbour neighbour) {
        noteLink(neighbour, "up", "");
    }

    @Override
    protected void linkDown(Neighbour neighbour) {
        noteLink(neighbour, "down", "");
    }

    @Override
    protected void declined(Neighbour neighbour, String reason) {
        noteLink(neighbour, "declined", reason);
    }

    private void noteLink(Neighbour neighbour, String state, String reason) {
        upload.add('L', (neighbour.id() + " " + neighbour.name() + " " + state + " " + reason).getBytes(UTF_8));
    }

    @Override
    public void connected() {
        upload.sendNext();
    }

    @Override
    public void run() {
        if (!wasConnected && !pathfinder.isConnected()) node().end();
        wasConnected = pathfinder.isConnected();
    }

    @Override
    protected void opened(Session session) {
        if (asker != null) return;
        asker = session;
        pathfinder.serve(true);
    }

    @Override
    protected void closed(Session session) {
        if (session != asker) return;
        node().multicast(new Over());
        node().end();
    }

    /** The application takes each piece itself, so no node sends faster than it reads. */
    @Override
    public void request(byte[] piece, Consumer<byte[]> respond) {
        responders.put(new String(piece, 0, Upload.ID_BYTES, UTF_8), respond);
        asker.send(piece);
    }

    /** A node's id, and then the response to its piece. */
    @Override
    protected void message(Session session, byte[] message) {
        Consumer<byte[]> respond = responders.remove(new String(message, 0, Upload.ID_BYTES, UTF_8));
        if (respond != null) respond.accept(Arrays.copyOfRange(message, Upload.ID_BYTES, message.length));
    }
}
