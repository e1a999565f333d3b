package sun.launcher;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** The constants and bootstrap methods of a class file that the JVM has accepted. */
final class SkepClassFile {
    static final int UTF8 = 1;
    static final int CLASS = 7;
    static final int STRING = 8;
    static final int METHOD_HANDLE = 15;
    static final int METHOD_TYPE = 16;
    static final int INVOKE_DYNAMIC = 18;

    /** For each constant: its tag, its text if it has one, and the one or two numbers in it. */
    final int[] tags;
    final String[] texts;
    final int[] first;
    final int[] second;
    /** For each bootstrap method, the constants of its handle and then of its arguments. */
    final List<int[]> bootstraps = new ArrayList<>();

    SkepClassFile(byte[] bytes) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        // The magic number and the version.
        in.skipBytes(8);
        tags = new int[in.readUnsignedShort()];
        texts = new String[tags.length];
        first = new int[tags.length];
        second = new int[tags.length];
        for (int index = 1; index < tags.length; index++) {
            tags[index] = in.readUnsignedByte();
            switch (tags[index]) {
                case UTF8 -> texts[index] = in.readUTF();
                // A long or a double, which takes two places.
                case 5, 6 -> {
                    in.skipBytes(8);
                    index++;
                }
                case CLASS, STRING, METHOD_TYPE, 19, 20 -> first[index] = in.readUnsignedShort();
                default -> {
                    first[index] = tags[index] == METHOD_HANDLE ? in.readUnsignedByte() : in.readUnsignedShort();
                    second[index] = in.readUnsignedShort();
                }
            }
        }
        // The flags, the class and its superclass, and then the interfaces.
        in.skipBytes(6);
        in.skipBytes(2 * in.readUnsignedShort());
        for (int fieldsThenMethods = 0; fieldsThenMethods < 2; fieldsThenMethods++) {
            for (int left = in.readUnsignedShort(); left > 0; left--) {
                in.skipBytes(6);
                readAttributes(in, false);
            }
        }
        readAttributes(in, true);
    }

    /** The text that a constant's first number leads to, as the name of a class or a member. */
    String name(int index) {
        return texts[first[index]];
    }

    private void readAttributes(DataInputStream in, boolean isOfClass) throws IOException {
        for (int left = in.readUnsignedShort(); left > 0; left--) {
            String name = texts[in.readUnsignedShort()];
            int length = in.readInt();
            if (!isOfClass || !name.equals("BootstrapMethods")) {
                in.skipBytes(length);
                continue;
            }
            for (int methods = in.readUnsignedShort(); methods > 0; methods--) {
                int handle = in.readUnsignedShort();
                int[] constants = new int[1 + in.readUnsignedShort()];
                constants[0] = handle;
                for (int at = 1; at < constants.length; at++) constants[at] = in.readUnsignedShort();
                bootstraps.add(constants);
            }
        }
    }
}
