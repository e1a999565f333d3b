package skep.compiler.outline;

import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;

/** A JSON object, to be written. */
final class Json {
    private final Map<String, Object> fields = new LinkedHashMap<>();

    /** A null value is left out. */
    Json with(String name, Object value) {
        if (value != null) fields.put(name, value);
        return this;
    }

    static String of(Object value) {
        StringBuilder out = new StringBuilder();
        write(out, value);
        return out.toString();
    }

    private static void write(StringBuilder out, Object value) {
        String separator = "";
        if (value instanceof Json object) {
            out.append('{');
            for (var field : object.fields.entrySet()) {
                write(out.append(separator), field.getKey());
                write(out.append(':'), field.getValue());
                separator = ",";
            }
            out.append('}');
        } else if (value instanceof Collection<?> items) {
            out.append('[');
            for (Object item : items) {
                write(out.append(separator), item);
                separator = ",";
            }
            out.append(']');
        } else if (value instanceof Number || value instanceof Boolean) {
            out.append(value);
        } else {
            out.append('"');
            for (char c : value.toString().toCharArray()) {
                if (c < ' ' || c == '"' || c == '\\') out.append(c < 0x10 ? "\\u000" : "\\u00").append(Integer.toHexString(c));
                else out.append(c);
            }
            out.append('"');
        }
    }
}
