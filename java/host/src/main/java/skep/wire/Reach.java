package skep.wire;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.lang.reflect.WildcardType;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** The host's classes that a cell needs, given the types that it is called through or offered. */
public final class Reach {
    /** Those whose code the cell needs. */
    public final Set<Class<?>> whole = new LinkedHashSet<>();
    /** Those that need only exist there, each with the methods that a handle of it exposes. */
    public final Map<Class<?>, List<Method>> hollow = new LinkedHashMap<>();
    /** Every method that either side might be given to call. */
    public final List<Method> methods = new ArrayList<>();
    /** {@code JsonNode}, if Jackson's trees cross; or else null. */
    public Class<?> jsonNode;
    private final Types types;
    private final Predicate<Class<?>> isInCell;
    private final Set<Type> seen = new HashSet<>();

    /** {@code isInCell} tells the classes of libraries that the plugin is given anyway. */
    public Reach(List<Class<?>> roots, Types types, Predicate<Class<?>> isInCell) {
        this.types = types;
        this.isInCell = isInCell;
        roots.forEach(this::visit);
        types.listed.forEach(this::visit);
        for (Class<?> codec : types.options.codecs()) {
            whole.add(codec);
            visitSupertypes(codec);
        }
        // Reflection on a class loads every class that its members name.
        for (Class<?> type : List.copyOf(whole)) {
            for (Class<?> each = type; isHosts(each); each = each.getSuperclass()) nameMembers(each);
        }
    }

    private void visit(Type type) {
        if (type == null || !seen.add(type)) return;
        if (type instanceof Class<?> raw) {
            if (raw.isArray()) visit(raw.getComponentType());
            else if (isHosts(raw)) visitClass(raw);
        } else if (type instanceof ParameterizedType generic) {
            visit(generic.getRawType());
            visit(generic.getActualTypeArguments());
        } else if (type instanceof GenericArrayType array) {
            visit(array.getGenericComponentType());
        } else if (type instanceof WildcardType wildcard) {
            visit(wildcard.getLowerBounds());
            visit(wildcard.getUpperBounds());
        } else {
            visit(((TypeVariable<?>) type).getBounds());
        }
    }

    private void visit(Type[] all) {
        for (Type type : all) visit(type);
    }

    private void visitClass(Class<?> type) {
        Codec codec = types.exact(GenericType.of(type));
        if (codec instanceof JsonTrees) {
            jsonNode = JsonTrees.root(type);
        } else if (codec.obstacle() != null) {
            name(type);
        } else if (codec instanceof RemoteType remote) {
            visitRemote(remote);
        } else {
            whole.add(type);
            if (types.hostCodec(type) != null) return;
            visitSupertypes(type);
            for (Field field : Members.fields(type)) visit(field.getGenericType());
            if (type.isSealed() && !type.isEnum()) visit(type.getPermittedSubclasses());
        }
    }

    private void visitRemote(RemoteType remote) {
        Class<?> type = remote.type;
        boolean isHollow = !type.isInterface() && types.options.handles().containsKey(type);
        if (isHollow) name(type);
        else whole.add(type);
        visitSupertypes(type);
        for (Method method : remote.methods()) {
            methods.add(method);
            List<Method> exposed = isHollow ? hollow.get(method.getDeclaringClass()) : null;
            if (exposed != null && !exposed.contains(method)) exposed.add(method);
            visit(method.getGenericParameterTypes());
            visit(method.getGenericReturnType());
            visit(method.getGenericExceptionTypes());
        }
        if (!isHollow && !type.isInterface() && Proxies.localMember(type) != null) {
            for (Field field : Members.fields(type)) visit(field.getGenericType());
        }
    }

    /** What their type variables stand for. */
    private void visitSupertypes(Class<?> type) {
        List<Type> supertypes = new ArrayList<>(List.of(type.getGenericInterfaces()));
        if (type.getSuperclass() != null) supertypes.add(type.getGenericSuperclass());
        for (Type above : supertypes) {
            if (above instanceof ParameterizedType generic) visit(generic.getActualTypeArguments());
            Class<?> raw = (Class<?>) (above instanceof ParameterizedType generic ? generic.getRawType() : above);
            if (isHosts(raw)) visitSupertypes(raw);
        }
    }

    private void nameMembers(Class<?> type) {
        try {
            for (Field field : type.getDeclaredFields()) name(field.getType());
            for (Constructor<?> constructor : type.getDeclaredConstructors()) name(constructor);
            for (Method method : type.getDeclaredMethods()) {
                name(method);
                name(method.getReturnType());
            }
        } catch (NoClassDefFoundError absent) {
            // The host lacks it too, so this class cannot be used by reflection on either side.
        }
        for (Class<?> above : type.getInterfaces()) {
            if (isHosts(above)) nameMembers(above);
        }
    }

    private void name(Executable member) {
        for (Class<?> type : member.getParameterTypes()) name(type);
        for (Class<?> type : member.getExceptionTypes()) name(type);
    }

    private void name(Class<?> type) {
        while (type.isArray()) type = type.getComponentType();
        if (!isHosts(type)) return;
        if (type.isEnum()) whole.add(type);
        if (type.isEnum() || hollow.putIfAbsent(type, new ArrayList<>()) != null) return;
        if (type.getSuperclass() != null) name(type.getSuperclass());
        for (Class<?> above : type.getInterfaces()) name(above);
    }

    private boolean isHosts(Class<?> type) {
        return type != null && !Types.isPlatforms(type) && type.getPackage() != Reach.class.getPackage()
                && !isInCell.test(type);
    }
}
