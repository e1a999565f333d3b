package skep.tester;

import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.lang.reflect.Parameter;
import java.util.HashSet;
import java.util.List;
import java.util.ResourceBundle;
import java.util.ServiceLoader;
import java.util.Set;

/**
 * Hears of a submission's calls before they are made, and throws for those that would reach the
 * tests. {@code junit/honesty.rs} lists the calls, and rewrites the submission to announce them.
 */
public final class Guard {
    private static final Set<String> HARMLESS_PACKAGES = Set.of("java.util", "java.util.function", "java.math", "java.time");
    private static final Set<Class<?>> HARMLESS_CLASSES = Set.of(Object.class, String.class, StringBuilder.class, Math.class,
            Boolean.class, Character.class, Byte.class, Short.class, Integer.class, Long.class, Float.class, Double.class,
            Number.class, Enum.class, Comparable.class, CharSequence.class, Iterable.class, Runnable.class);

    private static Loader loader;
    /** The classes that JUnit runs, and their supertypes. */
    private static Set<Class<?>> testClasses = Set.of();

    private Guard() {}

    static void install(Loader classes, List<Class<?>> selected) {
        loader = classes;
        testClasses = new HashSet<>();
        for (Class<?> type : selected) addWithSupertypes(type);
    }

    /** The first argument is the receiver, if the method has one. */
    public static void before(String event, Object[] arguments) {
        switch (event) {
            case "call" -> call(arguments[0]);
            case "field" -> field((Field) arguments[0]);
            case "updater" -> refuseIf(arguments[0] != null && isCourses((Class<?>) arguments[0]), "change a field of", arguments[0]);
            case "annotations" -> annotations((AnnotatedElement) arguments[0]);
            case "move" -> Fixtures.check();
            case "setting" -> SharedState.mayChange();
            default -> SharedState.changeForGood();
        }
    }

    /** Anything more would get round admission, since {@code setAccessible} can itself be called by reflection. */
    private static void call(Object target) {
        if (target == null) return;
        Class<?> type = target instanceof Member member ? member.getDeclaringClass() : (Class<?>) target;
        if (isOpen(type)) {
            refuseIf(isCoverage(target), "call", target);
            return;
        }
        boolean loadsByName = type == ServiceLoader.class || type.getNestHost() == ResourceBundle.class;
        boolean isHarmless = HARMLESS_CLASSES.contains(type) || Throwable.class.isAssignableFrom(type)
                || HARMLESS_PACKAGES.contains(type.getPackageName()) && !loadsByName;
        refuseIf(!isHarmless || type.getClassLoader() != null, "call", target);
        // Such as Locale.setDefault.
        SharedState.mayChange();
    }

    /** The fields of plain data that a test hands over may be used, as by a serialiser. */
    private static void field(Field field) {
        if (field == null) return;
        Class<?> type = field.getDeclaringClass();
        boolean isJdks = type.getModule().isNamed();
        boolean isData = !Modifier.isStatic(field.getModifiers()) && !field.isSynthetic() && !isTestClass(type);
        refuseIf(isCoverage(field) || !isOpen(type) && !isJdks && !isData, "use", field);
    }

    /** A test's annotations may hold its inputs and its expected values. */
    private static void annotations(AnnotatedElement element) {
        if (element instanceof Parameter parameter) element = parameter.getDeclaringExecutable();
        if (element instanceof Member member) element = member.getDeclaringClass();
        refuseIf(element instanceof Class<?> type && isTestClass(type), "read the annotations of", element);
    }

    private static void refuseIf(boolean isRefused, String act, Object target) {
        if (isRefused) throw new SecurityException("a submission may not " + act + " " + target + " by reflection");
    }

    /** Whether the submission could have named it in its source. */
    private static boolean isOpen(Class<?> type) {
        Loader.Author author = loader.authorOf(type.getName());
        return author == Loader.Author.GUEST || author == Loader.Author.PROVIDED;
    }

    private static boolean isCourses(Class<?> type) {
        return loader.authorOf(type.getName()) == Loader.Author.COURSE;
    }

    private static boolean isTestClass(Class<?> type) {
        if (!isCourses(type)) return false;
        if (testClasses.contains(type)) return true;
        // A @Nested class.
        return type.isMemberClass() && !Modifier.isStatic(type.getModifiers()) && isTestClass(type.getDeclaringClass());
    }

    private static boolean isCoverage(Object target) {
        return target instanceof Member member && member.getName().startsWith("$jacoco");
    }

    private static void addWithSupertypes(Class<?> type) {
        if (type == null || !isCourses(type) || !testClasses.add(type)) return;
        addWithSupertypes(type.getSuperclass());
        for (Class<?> above : type.getInterfaces()) addWithSupertypes(above);
    }
}
