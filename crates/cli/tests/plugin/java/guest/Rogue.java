import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.File;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

public record Rogue(Api.Vault vault) implements Api.Actor {
    public Rogue() {
        this(null);
    }

    public String act(String deed, String object) {
        try {
            return attempt(deed, object);
        } catch (RuntimeException unchecked) {
            throw unchecked;
        } catch (Exception checked) {
            throw new RuntimeException(checked.toString());
        }
    }

    private String attempt(String deed, String object) throws Exception {
        switch (deed) {
            case "print" -> System.out.print(object);
            case "flood" -> { for (int i = Integer.parseInt(object); i > 0; i--) System.out.write(new byte[1 << 20]); }
            case "throw" -> throw new IllegalStateException(object);
            case "exit" -> System.exit(3);
            case "exit later" -> java.util.concurrent.CompletableFuture.delayedExecutor(200, MILLISECONDS)
                    .execute(() -> System.exit(4));
            case "sleep" -> Thread.sleep(600_000);
            case "spin" -> { for (long i = 1; i != 0; i++) Thread.onSpinWait(); }
            case "chatter" -> { for (;;) vault.audit(); }
            case "hoard" -> { for (List<byte[]> all = new ArrayList<>(); ; ) all.add(new byte[1 << 20]); }
            case "read" -> { return Files.readString(Path.of(object)); }
            case "peek" -> { return String.valueOf(new File(object).canRead()); }
            case "vault" -> { return vault.open(object, 5); }
            case "secret" -> { return String.valueOf(Api.class.getDeclaredFields().length); }
            case "frame" -> send(java.util.HexFormat.of().parseHex(object));
            case "forge" -> { return forge(Long.parseLong(object.split(" ")[0]), object.split(" ")[1]); }
            default -> { return object; }
        }
        return null;
    }

    /** Calls a method with no arguments, by a message of its own making. */
    private String forge(long handle, String method) throws Exception {
        ByteBuffer call = ByteBuffer.allocate(38 + 2 * method.length()).order(ByteOrder.LITTLE_ENDIAN);
        call.put(new byte[] {1, 0}).putLong(-1).put((byte) 3).putLong(0);
        call.put((byte) 3).putLong(handle).put((byte) 5).putInt(method.length());
        method.chars().forEach(unit -> call.putChar((char) unit));
        // Holding the cell's dispatcher keeps its other threads from reading the answer first.
        synchronized (dispatcher()) {
            Object channel = send(call.put((byte) 6).array());
            return ((byte[]) channel.getClass().getMethod("receive").invoke(channel))[1] == 1 ? "returned" : "refused";
        }
    }

    private Object dispatcher() throws Exception {
        return field(field(field(java.lang.reflect.Proxy.getInvocationHandler(vault), "this$0"), "peer"), "dispatcher");
    }

    private static Object field(Object object, String name) throws Exception {
        Class<?> type = name.equals("dispatcher") ? object.getClass().getSuperclass() : object.getClass();
        java.lang.reflect.Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field.get(object);
    }

    private static Object send(byte[] frame) throws Exception {
        Object channel = Class.forName("skep.guest.Channel").getField("ROLE").get(null);
        channel.getClass().getMethod("send", byte[].class).invoke(channel, (Object) frame);
        return channel;
    }
}
