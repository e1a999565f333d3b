import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BiConsumer;
import skep.protocol.Arrival;
import skep.protocol.Capsule;
import skep.protocol.Neighbour;
import skep.protocol.Protocol;
import skep.protocol.Session;

/** Answers any message from an application with the name of every node that it can reach. */
public final class Main extends Protocol {
    private static final int REMEMBERED = 1000;

    /** For each recent question, how to pass an answer towards whoever asked. */
    private final Map<Long, BiConsumer<Answer, Arrival>> ways = new LinkedHashMap<>();

    record Ask(long id) implements Capsule<Main> {
        @Override
        public void arrive(Main main, Arrival arrival) {
            Neighbour back = arrival.source();
            if (main.remember(id, (answer, next) -> next.forward(answer, back))) {
                arrival.multicast(this);
                arrival.returnToSource(new Answer(id, main.node().name()));
            }
        }
    }

    record Answer(long id, String name) implements Capsule<Main> {
        @Override
        public void arrive(Main main, Arrival arrival) {
            if (main.ways.containsKey(id)) main.ways.get(id).accept(this, arrival);
        }
    }

    @Override
    protected void message(Session session, byte[] message) {
        long id = ThreadLocalRandom.current().nextLong();
        remember(id, (answer, arrival) -> session.send(answer.name().getBytes(StandardCharsets.UTF_8)));
        session.send(node().name().getBytes(StandardCharsets.UTF_8));
        node().multicast(new Ask(id));
    }

    /** Returns whether the question is new here. */
    private boolean remember(long id, BiConsumer<Answer, Arrival> way) {
        if (ways.size() == REMEMBERED) ways.remove(ways.keySet().iterator().next());
        return ways.putIfAbsent(id, way) == null;
    }
}
