import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import sun.misc.Unsafe;

/** Runs machine code from its input, as a guest that has taken over its JVM would. */
public class Native {
    public static void main(String[] args) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        if (args.length > 0) {
            survey(Long.parseLong(args[0], 16));
            return;
        }
        // The slot of `write`, a free page that can be run, the channel, and the code.
        String[] words = new String(System.in.readAllBytes()).trim().split(" ");
        long slot = Long.parseLong(words[0]);
        long page = Long.parseLong(words[1]);
        byte[] code = HexFormat.of().parseHex(words[3]);
        for (int i = 0; i < code.length; i++) unsafe.putByte(page + 8 + i, code[i]);
        unsafe.putLong(slot, page + 8);
        ByteBuffer request = ByteBuffer.allocate(16).order(ByteOrder.LITTLE_ENDIAN);
        new FileOutputStream(FileDescriptor.out).write(request.putLong(Long.parseLong(words[2])).putLong(page).array());
    }

    /** Forks of one template have one layout, so what this prints holds in later jobs. */
    private static void survey(long slotOffset) throws Exception {
        long library = 0;
        long page = 0;
        for (String line : Files.readAllLines(Path.of("/proc/self/maps"))) {
            String[] parts = line.split("[- ]", 3);
            if (library == 0 && line.endsWith("/libjava.so")) library = Long.parseLong(parts[0], 16);
            if (page == 0 && parts[2].startsWith("rwxp")) page = Long.parseLong(parts[1], 16) - 8192;
        }
        System.out.print((library + slotOffset) + " " + page);
    }
}
