public class LengthRule extends Kinds.TextRule {
    public LengthRule() { super("length"); }

    protected double weigh(String subject, double factor, long times) { return subject.length() * factor * times; }

    public String advice() { return "shorten"; }
}
