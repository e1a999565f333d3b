import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.function.Consumer;

public class Sorter implements Meaning.Collections {
    private final List<String> own = new ArrayList<>(List.of("a", "b"));

    public String get(Map<String, String> map, String key) { return map.get(key); }

    public SortedSet<String> add(SortedSet<String> set, String member) {
        set.add(member);
        return set;
    }

    public SortedSet<String> byLength(List<String> members) {
        SortedSet<String> set = new TreeSet<>(Comparator.comparing(String::length));
        set.addAll(members);
        return set;
    }

    public int offerAndPoll(Queue<Integer> queue, int member) {
        queue.offer(member);
        return queue.poll();
    }

    public void dropFirst(Iterator<String> members) {
        members.next();
        members.remove();
    }

    public Iterator<String> own(boolean isFixed) { return isFixed ? Collections.enumeration(own).asIterator()
            : own.iterator(); }

    public int ownSize() { return own.size(); }

    public void sort(int[] numbers) { Arrays.sort(numbers); }

    public void process(List<Meaning.Item> items, Map<String, Object> context) {
        items.sort(Comparator.comparing(item -> item.name));
        for (Meaning.Item item : items) {
            item.name = item.name.toUpperCase();
            item.notes.add("seen");
        }
        context.remove("old");
        context.put("count", items.size());
    }

    public int read(ByteBuffer into) {
        into.putInt(7);
        return 4;
    }

    public void fillThenFail(List<String> into) throws IOException {
        into.add("one");
        throw new IOException("full");
    }

    public int ask(Consumer<List<String>> filler) {
        List<String> list = new ArrayList<>();
        filler.accept(list);
        return list.size();
    }
}
