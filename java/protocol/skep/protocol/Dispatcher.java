package skep.protocol;

import java.lang.reflect.Constructor;
import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/**
 * Hands the supervisor's events to a protocol and its companions, one at a time, under its own lock.
 *
 * <p>It enforces nothing: the protocol shares this JVM, and could replace it.
 */
final class Dispatcher {
    /** What a protocol or companion can reach. */
    static final class Part {
        final Node node;
        final List<Protocol> companions = new ArrayList<>();

        Part(Node node) {
            this.node = node;
        }
    }

    final Wire wire = new Wire(this);
    final Node node = new Node(this);
    final Requests requests = new Requests(wire);
    final Map<Integer, Neighbour> neighbours = new ConcurrentSkipListMap<>();
    final List<Neighbour> reachable = new CopyOnWriteArrayList<>();
    final Map<Integer, Session> sessions = new ConcurrentSkipListMap<>();
    final Map<String, Path> files = new HashMap<>();
    final Map<String, Key> keys = new HashMap<>();
    final List<String> withheld = new ArrayList<>();
    String nodeName;
    String nodeId;
    int version;

    /** Companions first. */
    private final List<Protocol> parts = new ArrayList<>();
    private final List<CapsuleType> types = new ArrayList<>();
    private final Map<Class<?>, CapsuleType> typesByClass = new HashMap<>();
    private final Map<Long, Consumer<byte[]>> awaitedSignatures = new ConcurrentHashMap<>();
    private final AtomicLong signatures = new AtomicLong();
    private Protocol primary;
    private boolean hasStarted;

    /** Each keyword among the {@code words} is followed by its values. */
    Dispatcher(Iterator<String> words, ClassLoader loader) throws ReflectiveOperationException {
        while (words.hasNext()) {
            switch (words.next()) {
                case "node" -> {
                    nodeName = words.next();
                    nodeId = words.next();
                    version = Integer.parseUnsignedInt(words.next());
                }
                case "part" -> addPart(Class.forName(words.next(), true, loader));
                case "companion" -> primary.part.companions.add(parts.get(Integer.parseInt(words.next())));
                case "capsule" -> {
                    Class<?> type = Class.forName(words.next(), true, loader);
                    types.add(new CapsuleType(types.size(), primary, type));
                    typesByClass.put(type, types.get(types.size() - 1));
                }
                case "withheld" -> withheld.add(words.next());
                case "file" -> files.put(words.next(), Path.of(words.next()));
                case "key" -> keys.put(words.next(), new Key(this, keys.size(), words.next()));
                default -> throw new IllegalArgumentException("unknown word in a protocol's setup");
            }
        }
    }

    synchronized void handle(ByteBuffer frame) {
        for (int end = frame.limit(); frame.position() < end; ) {
            byte event = frame.get();
            int kind = frame.getShort();
            int peer = frame.getInt();
            long number = frame.getLong();
            int next = frame.getInt() + frame.position();
            try {
                handle(event, kind, peer, number, frame.limit(next));
            } catch (Exception thrown) {
                if (!hasStarted) Crash.of(thrown);
                thrown.printStackTrace();
            }
            frame.limit(end).position(next);
        }
        wire.order(Wire.DONE, 0, 0, 0, Wire.NOTHING);
        wire.flush();
    }

    synchronized void runInTurn(Node.Task task) {
        try {
            task.run();
        } catch (Exception thrown) {
            thrown.printStackTrace();
        } catch (Error fatal) {
            Crash.of(fatal);
        }
        wire.flush();
    }

    CapsuleType typeOf(Capsule<?> capsule) {
        CapsuleType type = typesByClass.get(capsule.getClass());
        if (type == null) throw new IllegalArgumentException(capsule.getClass().getName() + " is not in protocol.toml");
        return type;
    }

    void sign(int key, byte[] message, Consumer<byte[]> then) {
        long request = signatures.incrementAndGet();
        awaitedSignatures.put(request, then);
        wire.order(Wire.SIGN, key, 0, request, message);
    }

    static Constructor<?> constructorOf(Class<?> part) {
        if (!Protocol.class.isAssignableFrom(part) || Modifier.isAbstract(part.getModifiers())) {
            throw new IllegalArgumentException(part.getName() + " must extend Protocol, and not be abstract");
        }
        try {
            Constructor<?> constructor = part.getDeclaredConstructor();
            constructor.setAccessible(true);
            return constructor;
        } catch (NoSuchMethodException none) {
            throw new IllegalArgumentException(part.getName() + " needs a constructor without parameters");
        }
    }

    private void addPart(Class<?> type) throws ReflectiveOperationException {
        primary = (Protocol) constructorOf(type).newInstance();
        primary.part = new Part(node);
        parts.add(primary);
    }

    private void handle(byte event, int kind, int peer, long number, ByteBuffer body) throws Exception {
        if (event == Wire.CAPSULE) {
            CapsuleType type = types.get(kind);
            type.read(body).arrive(type.owner, new Arrival(node, neighbours.get(peer), number));
            return;
        }
        if (event == Wire.PIECE) {
            requests.addPiece(number, kind, peer, body);
            return;
        }
        byte[] bytes = new byte[body.remaining()];
        body.get(bytes);
        switch (event) {
            case Wire.START -> {
                for (Protocol part : parts) part.start();
                hasStarted = true;
                wire.order(Wire.STARTED, 0, 0, 0, Wire.NOTHING);
                for (Neighbour neighbour : reachable) tellAll(Wire.LINK_UP, neighbour);
            }
            case Wire.LINK_UP, Wire.LINK_DOWN -> {
                if (event == Wire.LINK_UP) reachable.add(neighbours.get(peer));
                else reachable.remove(neighbours.get(peer));
                if (hasStarted) tellAll(event, neighbours.get(peer));
            }
            case Wire.OPENED -> {
                sessions.put(peer, new Session(wire, peer, bytes));
                primary.opened(sessions.get(peer));
            }
            case Wire.CLOSED -> primary.closed(sessions.remove(peer));
            case Wire.MESSAGE -> primary.message(sessions.get(peer), bytes);
            case Wire.REFUSED -> primary.refused(new String(bytes, StandardCharsets.UTF_8));
            case Wire.SIGNED -> {
                Consumer<byte[]> then = awaitedSignatures.remove(number);
                if (bytes.length > 0) then.accept(bytes);
            }
            case Wire.NEIGHBOUR -> {
                String text = new String(bytes, StandardCharsets.UTF_8);
                int space = text.indexOf(' ');
                neighbours.put(peer, new Neighbour(peer, text.substring(0, space), text.substring(space + 1)));
            }
            case Wire.FORGOTTEN -> neighbours.remove(peer);
            case Wire.DECLINED -> primary.declined(neighbours.get(peer), new String(bytes, StandardCharsets.UTF_8));
            case Wire.OUTCOME -> requests.finish(number, peer, new String(bytes, StandardCharsets.UTF_8));
            case Wire.SURVEY -> tellAll(event, null);
            default -> throw new AssertionError("unknown event");
        }
    }

    /** One part's exception does not keep the news from the others. */
    private void tellAll(byte event, Neighbour neighbour) {
        for (Protocol part : parts) {
            try {
                if (event == Wire.LINK_UP) part.linkUp(neighbour);
                else if (event == Wire.LINK_DOWN) part.linkDown(neighbour);
                else part.survey(new Survey(wire));
            } catch (Exception thrown) {
                thrown.printStackTrace();
            }
        }
    }
}
