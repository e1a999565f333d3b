package skep.host;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import skep.wire.ClassWriter;
import skep.wire.Reach;
import skep.wire.Types;

/**
 * The host's class files that a cell is given. A class that is only named, that only encloses
 * another, or that is a handle, is replaced by a {@link HollowClass}: its code is not the plugin's to see.
 */
final class ClassFiles {
    /** These come before the plugin's own. */
    final List<Supervisor.File> given = new ArrayList<>();
    /** These come last, so that a plugin which has the real class keeps it. */
    final List<Supervisor.File> fallbacks = new ArrayList<>();
    final Set<String> names = new HashSet<>();
    private final Set<Class<?>> whole = new LinkedHashSet<>();
    private final Predicate<Class<?>> isInCell;

    ClassFiles(Reach reach, List<Class<?>> shared, Set<Class<?>> handles, Predicate<Class<?>> isInCell) {
        this.isInCell = isInCell;
        reach.whole.forEach(this::add);
        shared.forEach(this::add);
        // In the cell a subclass stands in for these, and must override every method.
        Set<Class<?>> overridden = new HashSet<>();
        for (Class<?> handle : handles) {
            for (Class<?> each = handle; !handle.isInterface() && !Types.isPlatforms(each); each =
                    each.getSuperclass()) {
                overridden.add(each);
                if (isInCell.test(each)) whole.add(each);
            }
        }
        Set<Class<?>> all = new LinkedHashSet<>(whole);
        all.addAll(reach.hollow.keySet());
        for (Class<?> type : List.copyOf(all)) {
            for (Class<?> outer = type; outer != null && !isInCell.test(outer); outer = outer.getEnclosingClass()) {
                all.add(outer);
            }
        }
        for (Class<?> type : all) {
            boolean isNamed = !whole.contains(type) && reach.hollow.containsKey(type);
            byte[] bytes = whole.contains(type) ? read(type) : HollowClass.of(type, reach.hollow.get(type), all);
            if (whole.contains(type) && overridden.contains(type)) removeFinal(ByteBuffer.wrap(bytes));
            (isNamed ? fallbacks : given).add(new Supervisor.File(ClassWriter.internalName(type) + ".class", bytes));
            names.add(type.getName());
        }
    }

    /** Adds a class, its supertypes, and what is nested in it. */
    private void add(Class<?> type) {
        if (Types.isPlatforms(type) || isInCell.test(type) || !whole.add(type)) return;
        if (type.getSuperclass() != null) add(type.getSuperclass());
        for (Class<?> above : type.getInterfaces()) add(above);
        // Before Java 11 there were no nests, and nothing lists the anonymous classes of that time.
        for (Class<?> member : type.getDeclaredClasses()) add(member);
        try {
            for (int number = 1; ; number++) {
                add(Class.forName(type.getName() + "$" + number, false, type.getClassLoader()));
            }
        } catch (ClassNotFoundException | NoClassDefFoundError noMore) {
            // They are numbered without gaps.
        }
        for (Class<?> member : type.getNestMembers()) {
            if (member.getName().startsWith(type.getName() + "$")) add(member);
        }
    }

    private static byte[] read(Class<?> type) {
        try (InputStream file = type.getResourceAsStream("/" + ClassWriter.internalName(type) + ".class")) {
            if (file == null) {
                throw new IllegalArgumentException(type.getName() + " has no class file to give the plugin");
            }
            return file.readAllBytes();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** From the class and its methods, in a file that this JVM has loaded already (JVMS 4.1). */
    private static void removeFinal(ByteBuffer file) {
        for (int index = 1, count = file.position(8).getChar(); index < count; index++) {
            int tag = file.get();
            skip(file, switch (tag) {
                case 1 -> file.getChar();
                case 5, 6 -> 8;
                case 7, 8, 16, 19, 20 -> 2;
                case 15 -> 3;
                default -> 4;
            });
            // A long and a double take two entries.
            if (tag == 5 || tag == 6) index++;
        }
        removeFinalFlag(file);
        skip(file, 6);
        skip(file, 2 * file.getChar());
        for (boolean areMethods : new boolean[] {false, true}) {
            for (int members = file.getChar(); members > 0; members--) {
                if (areMethods) removeFinalFlag(file);
                skip(file, 6);
                for (int attributes = file.getChar(); attributes > 0; attributes--) {
                    skip(file, 2);
                    skip(file, file.getInt());
                }
            }
        }
    }

    private static void removeFinalFlag(ByteBuffer file) {
        file.putChar(file.position(), (char) (file.getChar(file.position()) & ~Modifier.FINAL));
    }

    private static void skip(ByteBuffer file, int bytes) {
        file.position(file.position() + bytes);
    }
}
