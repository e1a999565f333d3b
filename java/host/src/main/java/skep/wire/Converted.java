package skep.wire;

import java.util.function.BiConsumer;
import java.util.function.Function;

/** The codec of a type that crosses in the form of another. */
final class Converted extends Codec {
    private Codec form;
    private Function<Object, ?> encode;
    private Function<Object, ?> decode;
    /** Makes its first argument the same as its second. Null if nothing can. */
    private BiConsumer<Object, Object> assign;
    private boolean canChange = true;

    /** For a type whose objects never change. */
    static <T, F> Converted immutable(Codec form, Function<T, F> encode, Function<F, T> decode) {
        Converted codec = mutable(form, encode, decode, null);
        codec.canChange = false;
        return codec;
    }

    @SuppressWarnings("unchecked")
    static <T, F> Converted mutable(Codec form, Function<T, F> encode, Function<F, T> decode, BiConsumer<T, T> assign) {
        Converted codec = new Converted();
        codec.form = form;
        codec.encode = (Function<Object, ?>) encode;
        codec.decode = (Function<Object, ?>) decode;
        codec.assign = (BiConsumer<Object, Object>) assign;
        return codec;
    }

    Codec fill(HostCodec codec, Types types) {
        encode = codec::encode;
        decode = codec::decode;
        form = types.codec(codec.form);
        return this;
    }

    @Override
    String obstacle() {
        return form == null ? null : form.obstacle();
    }

    @Override
    boolean canChange() {
        return canChange;
    }

    @Override
    boolean isAssignable() {
        return canChange;
    }

    /** It counts towards the depth, since the forms of two codecs may be each other. */
    @Override
    void put(Out out, Object value) {
        Object encoded = encode.apply(value);
        if (encoded == null) throw new BadValue("the codec of " + value.getClass().getName() + " gave null");
        out.budget.enter();
        form.put(out, encoded);
        out.budget.leave();
    }

    @Override
    Object get(In in, byte tag) {
        in.budget.enter();
        Object encoded = form.get(in, tag);
        in.budget.leave();
        return decode.apply(encoded);
    }

    @Override
    Runnable assignment(Object original, Object changed) {
        if (Digest.areSame(this, original, changed)) return null;
        if (assign == null) throw new BadValue("changes to a " + original.getClass().getName() + " cannot come back");
        return () -> assign.accept(original, changed);
    }
}
