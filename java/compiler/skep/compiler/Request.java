package skep.compiler;

import java.util.ArrayList;
import java.util.List;

/** What a supervisor asks of the compiler. The items' names are those of request.rs. */
final class Request {
    final List<String> options = new ArrayList<>();
    /** Each stage is compiled before the next is seen. */
    final List<List<Source>> stages = new ArrayList<>(List.of(new ArrayList<>()));
    /** If there are any, the sources are not compiled, and {@link skep.compiler.outline.Outline} answers. */
    final List<String> question = new ArrayList<>();
    /** The libraries and then the guest's own jars and folders, if it has any. */
    String classPath;
    /** Whether a context that has compiled other jobs may compile this one. */
    boolean mayReuse;
    long bytes;

    Request(List<Pack.Item> items) {
        int sources = 0;
        for (Pack.Item item : items) sources += item.name().equals("text") || item.name().equals("stage") ? 1 : 0;
        String name = null;
        for (Pack.Item item : items) {
            bytes += item.content().length;
            switch (item.name()) {
                case "option" -> options.add(item.text());
                case "question" -> question.add(item.text());
                case "class-path" -> classPath = item.text();
                case "reuse" -> mayReuse = true;
                case "stage" -> stages.add(new ArrayList<>());
                case "name" -> name = item.text();
                case "text" -> stages.get(stages.size() - 1).add(new Source(name, item.text(), sources == 1));
                default -> throw new IllegalArgumentException("a request has the unknown item " + item.name());
            }
        }
    }
}
