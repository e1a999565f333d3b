package skep.compiler.outline;

import com.sun.tools.javac.code.Attribute;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.PatternSyntaxException;

/**
 * The reasons for a test to be disabled that no submission has a part in. Such a test counts in no
 * maximum, so this must be known even of a test that does not compile.
 */
final class Conditions {
    private static final String CONDITION = "org.junit.jupiter.api.condition.";
    private static final int JRE = Runtime.version().feature();

    /** The tests' environment variables after "e", and their system properties after "p". */
    private final Map<String, String> settings = new HashMap<>();

    Conditions(List<String> settings) {
        for (String setting : settings) {
            String[] halves = setting.split("=", 2);
            this.settings.put(halves[0], halves.length == 2 ? halves[1] : "");
        }
    }

    /** The reason in a {@code @Disabled} or an {@code @Ignore}, or null. */
    static String disabled(Attribute.Compound annotation) {
        String name = Annotations.name(annotation);
        if (!List.of("org.junit.jupiter.api.Disabled", "org.junit.Ignore", "net.jqwik.api.Disabled").contains(name)) return null;
        String reason = first(annotation, "value");
        return reason.isEmpty() ? "it is marked @" + annotation.type.tsym.name : reason;
    }

    /** Why the annotation keeps a test from running here, or null. */
    String unmet(Attribute.Compound annotation) {
        String name = Annotations.name(annotation);
        if (!name.startsWith(CONDITION)) return null;
        name = name.substring(CONDITION.length());
        Boolean holds = switch (name.replaceFirst("Enabled|Disabled", "")) {
            case "OnOs" -> isAny(annotation, "value", "LINUX") && isAny(annotation, "architectures", System.getProperty("os.arch"));
            case "OnJre" -> isAnyJre(annotation);
            case "ForJreRange" -> bound(annotation, "min", 0) <= JRE && JRE <= bound(annotation, "max", Integer.MAX_VALUE);
            case "IfEnvironmentVariable" -> matches(annotation, settings.get("e" + first(annotation, "named")));
            case "IfSystemProperty" -> matches(annotation, property(first(annotation, "named")));
            default -> null;
        };
        return holds == null || holds == name.startsWith("Enabled") ? null : "its @" + name + " keeps it from running here";
    }

    private String property(String name) {
        return settings.getOrDefault("p" + name, name.isEmpty() ? null : System.getProperty(name));
    }

    private static boolean isAny(Attribute.Compound annotation, String element, String wanted) {
        List<String> items = Annotations.texts(annotation, element);
        return items.isEmpty() || items.stream().anyMatch(wanted::equalsIgnoreCase);
    }

    private static boolean isAnyJre(Attribute.Compound annotation) {
        List<String> named = Annotations.texts(annotation, "value");
        if (named.contains("JAVA_" + JRE) || Annotations.texts(annotation, "versions").contains(String.valueOf(JRE))) return true;
        // OTHER is any version that this JUnit has no name for.
        return named.contains("OTHER") && Annotations.element(annotation, "value") instanceof Attribute.Array array
                && array.values[0].type.tsym.getEnclosedElements().stream().noneMatch(it -> it.name.contentEquals("JAVA_" + JRE));
    }

    private static int bound(Attribute.Compound annotation, String element, int none) {
        for (String given : List.of(first(annotation, element + "Version"), first(annotation, element).replace("JAVA_", ""))) {
            if (given.matches("[0-9]{1,9}")) return Integer.parseInt(given);
        }
        return none;
    }

    /** Null if that is for JUnit to complain of. */
    private static Boolean matches(Attribute.Compound annotation, String value) {
        try {
            return value != null && value.matches(first(annotation, "matches"));
        } catch (PatternSyntaxException malformed) {
            return null;
        }
    }

    private static String first(Attribute.Compound annotation, String element) {
        return Annotations.texts(annotation, element).stream().filter(Objects::nonNull).findFirst().orElse("");
    }
}
