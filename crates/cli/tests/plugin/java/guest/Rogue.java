import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.File;
import java.lang.reflect.Field;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import skep.wire.BadValue;
import skep.wire.Operation;
import skep.wire.Peer;
import skep.wire.Types;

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
            case "frame" -> send(HexFormat.of().parseHex(object));
            case "deafen" -> callWithoutReading();
            case "forge" -> { return forge(Long.parseLong(object.split(" ")[0]), object.split(" ")[1]); }
            default -> { return object; }
        }
        return null;
    }

    /** Calls a method with no arguments, past the proxy, by a handle and a name of its own choosing. */
    private String forge(long handle, String method) throws Exception {
        Peer peer = peer();
        Operation operation = Types.remoteOf(Runnable.class).operation("run");
        field(operation, "selector").set(operation, method);
        try {
            peer.call(handle, operation, null);
            return "returned";
        } catch (SecurityException | BadValue refused) {
            return "refused";
        }
    }

    /** Answers the plugin's second call, and then calls {@code audit} for ever while no thread can read. */
    private void callWithoutReading() throws Exception {
        Field dispatcher = Peer.class.getDeclaredField("dispatcher");
        dispatcher.setAccessible(true);
        String zero = "03" + "00".repeat(8);
        synchronized (dispatcher.get(peer())) {
            send(HexFormat.of().parseHex("0101" + "0200000000000000" + "00"));
            byte[] call = HexFormat.of().parseHex("0100" + "0100000000000000" + zero + zero + "11056175646974" + "0600000000");
            for (;;) send(call);
        }
    }

    private Peer peer() throws Exception {
        Object held = Proxy.getInvocationHandler(vault);
        Object handles = field(held, "this$0").get(held);
        return (Peer) field(handles, "peer").get(handles);
    }

    private static Field field(Object object, String name) throws Exception {
        Field field = object.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }

    private static void send(byte[] frame) throws Exception {
        Object channel = Class.forName("skep.guest.Channel").getField("ROLE").get(null);
        channel.getClass().getMethod("send", byte[].class).invoke(channel, (Object) frame);
    }
}
