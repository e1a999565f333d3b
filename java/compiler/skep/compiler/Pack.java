package skep.compiler;

import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/** Named byte strings, in which requests and replies travel. Each name and content follows its 32-bit length. */
public final class Pack {
    /** A name may occur many times. */
    public record Item(String name, byte[] content) {
        public String text() {
            return new String(content, StandardCharsets.UTF_8);
        }
    }

    private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();

    public Pack() {}

    /** Reads a pack that follows its own length. The stream stays open for the next. */
    public static List<Item> receive(InputStream from) throws IOException {
        DataInputStream in = new DataInputStream(from);
        byte[] pack = new byte[in.readInt()];
        in.readFully(pack);
        return read(pack);
    }

    public static List<Item> read(byte[] pack) {
        List<Item> items = new ArrayList<>();
        for (ByteBuffer rest = ByteBuffer.wrap(pack); rest.hasRemaining(); ) {
            items.add(new Item(new String(next(rest), StandardCharsets.UTF_8), next(rest)));
        }
        return items;
    }

    public Pack add(String name, String text) throws IOException {
        return add(name, text.getBytes(StandardCharsets.UTF_8));
    }

    public Pack add(String name, byte[] content) throws IOException {
        DataOutputStream out = new DataOutputStream(bytes);
        for (byte[] part : List.of(name.getBytes(StandardCharsets.UTF_8), content)) {
            out.writeInt(part.length);
            out.write(part);
        }
        return this;
    }

    public byte[] toBytes() {
        return bytes.toByteArray();
    }

    private static byte[] next(ByteBuffer rest) {
        byte[] part = new byte[rest.getInt()];
        rest.get(part);
        return part;
    }
}
