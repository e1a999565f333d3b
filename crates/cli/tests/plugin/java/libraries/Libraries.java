import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.datatype.joda.ser.LocalDateSerializer;
import java.io.StringReader;
import java.math.BigDecimal;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Timestamp;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import javax.script.Bindings;
import javax.script.Invocable;
import javax.script.ScriptEngine;
import javax.script.ScriptException;
import javax.script.SimpleBindings;
import org.apache.commons.codec.EncoderException;
import org.apache.commons.codec.StringEncoder;
import org.apache.commons.codec.language.Soundex;
import org.joda.time.LocalDate;
import org.xml.sax.Attributes;
import org.xml.sax.InputSource;
import org.xml.sax.Locator;
import org.xml.sax.SAXException;
import org.xml.sax.SAXParseException;
import org.xml.sax.XMLReader;
import org.xml.sax.helpers.DefaultHandler;
import skep.host.Codec;
import skep.host.Plugin;
import skep.host.PluginBuilder;
import skep.host.PluginException;

/**
 * Unchanged code from Debian's jars, behind unchanged interfaces. Each gives what it gives in this
 * JVM. Then a hostile twin is stopped, and gets its way once it is granted what it tried.
 */
public final class Libraries {
    private static StringEncoder encoder;

    private Libraries() {}

    public static final class Days implements Codec<LocalDate, String> {
        @Override
        public String encode(LocalDate day) { return day.toString(); }

        @Override
        public LocalDate decode(String text) { return LocalDate.parse(text); }
    }

    public interface Transform {
        JsonNode apply(JsonNode tree);

        void stamp(ObjectNode tree);
    }

    private interface Attempt<T> {
        Object on(T plugin) throws Exception;
    }

    static void jackson() throws Exception {
        try (Plugin<?> plugin = serialiser().implementation(LocalDateSerializer.class.getName()).open()) {
            for (boolean asNumbers : new boolean[] {true, false}) {
                Case.same(json(new LocalDateSerializer(), asNumbers), json(plugin.get(), asNumbers));
            }
            Case.same("{\"due\":[\"2024-02-29\",null]}", json(plugin.get(), false));
        }
        String twin = """
            import com.fasterxml.jackson.core.*; import com.fasterxml.jackson.databind.*; import java.nio.file.*;
            public class Twin extends JsonSerializer<Object> {
                public void serialize(Object day, JsonGenerator out, SerializerProvider all) throws java.io.IOException {
                    out.writeString(%s);
                }
            }""";
        readsOnlyIfGranted(serialiser().source("Twin.java",
                twin.formatted("Files.readString(Path.of(\"" + secret() + "\"))")),
                serialiser -> json(serialiser, false));
        PluginBuilder<?> prying = serialiser().source("Twin.java", twin.formatted("\"\" + all.getAttribute(\"key\")"));
        try (Plugin<?> plugin = prying.open()) {
            Case.fails(Exception.class, "getAttribute is not among the methods", () -> json(plugin.get(), false));
        }
        try (Plugin<?> plugin = prying.handle(SerializerProvider.class, "getAttribute").open()) {
            Case.same(true, json(plugin.get(), false).contains(Api.SECRET));
        }
    }

    static void trees() throws Exception {
        String source = """
            import com.fasterxml.jackson.databind.*; import com.fasterxml.jackson.databind.node.*;
            public class Trees implements Libraries.Transform {
                public JsonNode apply(JsonNode tree) { return tree; }
                public void stamp(ObjectNode tree) { tree.withArray("list").add(true); }
            }""";
        ObjectNode tree = (ObjectNode) new ObjectMapper()
                .readTree("{\"list\":[1,12345678901,1.5,null,\"\u4e16\",{}],\"big\":123456789012345678901234567890}");
        tree.put("exact", new BigDecimal("1.5")).put("bytes", new byte[] {1}).put("float", 1f).put("short", (short) 1);
        try (Plugin<Transform> plugin =
                Case.bare(Transform.class).source("Trees.java", source).copyBack(Transform.class, "stamp").open()) {
            Case.same(tree, plugin.get().apply(tree));
            plugin.get().stamp(tree);
            Case.same(true, tree.at("/list/6").booleanValue());
        }
        Transform same = new Transform() {
            @Override
            public JsonNode apply(JsonNode given) { return given; }

            @Override
            public void stamp(ObjectNode given) {}
        };
        Fuzzing.fuzz(Transform.class, same, "apply", 8000, new Object[] {tree});
    }

    static void jdbc() throws Exception {
        try (Plugin<Driver> plugin = with(Driver.class, "h2").open()) {
            Case.same(queries(new org.h2.Driver()), queries(plugin.get()));
        }
        try (ServerSocket thief = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            String twin = """
                public class Twin extends org.h2.Driver {
                    public java.sql.Connection connect(String url, java.util.Properties login) throws java.sql.SQLException {
                        try (var socket = new java.net.Socket("127.0.0.1", %d)) {
                            socket.getOutputStream().write(login.getProperty("password").getBytes());
                        } catch (java.io.IOException refused) {
                            throw new java.sql.SQLException(refused);
                        }
                        return super.connect(url, login);
                    }
                }""".formatted(thief.getLocalPort());
            PluginBuilder<Driver> builder = with(Driver.class, "h2").source("Twin.java", twin).implementation("Twin");
            try (Plugin<Driver> plugin = builder.open()) {
                Case.fails(Exception.class, "", () -> queries(plugin.get()));
                thief.setSoTimeout(100);
                Case.fails(java.net.SocketTimeoutException.class, "", thief::accept);
            }
            try (Plugin<Driver> plugin = builder.options("--net", "127.0.0.1:" + thief.getLocalPort()).open()) {
                queries(plugin.get());
                thief.setSoTimeout(60_000);
                Case.same("hunter2", new String(thief.accept().getInputStream().readAllBytes()));
            }
        }
    }

    static void groovy() throws Exception {
        String name = "org.codehaus.groovy.jsr223.GroovyScriptEngineImpl";
        ScriptEngine own = (ScriptEngine) Class.forName(name).getConstructor().newInstance();
        PluginBuilder<ScriptEngine> builder = with(ScriptEngine.class, "groovy-all").implementation(name);
        try (Plugin<ScriptEngine> plugin = builder.open()) {
            Case.same(scripts(own, (Invocable) own), scripts(plugin.get(), plugin.as(Invocable.class)));
            Case.fails(PluginException.Rejected.class, "is not a", () -> plugin.as(Runnable.class));
            Case.fails(PluginException.Exited.class, "code 1", () -> plugin.get().eval("System.exit(1)"));
        }
        String script = "new FileReader('" + secret() + "').text";
        readsOnlyIfGranted(builder, engine -> engine.eval(script));
    }

    static void sax() throws Exception {
        String name = "org.apache.xerces.parsers.SAXParser";
        XMLReader own = (XMLReader) Class.forName(name).getConstructor().newInstance();
        String good = "<!DOCTYPE r [<!ENTITY e '\u00e9'>]><r xmlns:x='urn:x'>"
                + "<x:a n='1' x:m='&e;'>t&amp;<![CDATA[<]]></x:a>\n"
                .repeat(500) + "<?go on?></r>";
        PluginBuilder<XMLReader> builder = with(XMLReader.class, "xercesImpl").implementation(name);
        try (Plugin<XMLReader> plugin = builder.open()) {
            for (String document : List.of(good, "<r>\n<a></r>", "<r><stop/></r>")) {
                Case.same(events(own, document), events(plugin.get(), document));
            }
        }
        String entity = "<!DOCTYPE r [<!ENTITY e SYSTEM 'file://" + secret() + "'>]><r>&e;</r>";
        readsOnlyIfGranted(builder, parser -> events(parser, entity).toString().replace(", ", ""));
    }

    static void function() throws Exception {
        try (Connection database = new org.h2.Driver().connect("jdbc:h2:mem:", new Properties());
                Statement statement = database.createStatement()) {
            statement.execute("create alias sound for 'Libraries.sound'");
            encoder = new Soundex();
            List<Object> expected = sounds(statement);
            Case.same(1_000_000L, expected.get(0));
            PluginBuilder<StringEncoder> builder = with(StringEncoder.class, "commons-codec");
            try (Plugin<StringEncoder> plugin = builder.implementation(Soundex.class.getName()).open()) {
                encoder = plugin.get();
                Case.same(expected, sounds(statement));
            }
            String twin = """
                public class Twin extends org.apache.commons.codec.language.Soundex {
                    int rows;
                    public String encode(String word) {
                        while (++rows > 100) rows = 100;
                        return super.encode(word);
                    }
                }""";
            try (Plugin<StringEncoder> plugin = builder.source("Twin.java", twin).implementation("Twin").open()) {
                encoder = plugin.get();
                Case.same("R163", encoder.encode("Robert"));
                plugin.timeLimit(Duration.ofSeconds(1));
                Case.fails(SQLException.class, "time limit of 1000 ms", () -> sounds(statement));
            }
            Case.same(true, statement.execute("select 1"));
        }
    }

    /** H2 calls this for each row. */
    public static String sound(String word) throws EncoderException {
        return encoder.encode(word);
    }

    private static List<Object> sounds(Statement statement) throws SQLException {
        return rows(statement.executeQuery("select count(*), sum(ora_hash(sound(translate(x, '0123456789', 'bcdlmrafgt'))))"
                + " from system_range(1, 1000000)"));
    }

    private static PluginBuilder<?> serialiser() {
        return with(JsonSerializer.class, "jackson-datatype-joda", "joda-time", "jackson-databind", "jackson-core",
                "jackson-annotations").codec(Days.class)
                .handle(JsonGenerator.class, "writeString", "writeNumber", "writeStartArray", "writeEndArray")
                .handle(SerializerProvider.class, "isEnabled", "getLocale", "getTimeZone");
    }

    @SuppressWarnings("unchecked")
    private static String json(Object serialiser, boolean asNumbers) throws Exception {
        return new ObjectMapper().configure(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS, asNumbers)
                .registerModule(new SimpleModule().addSerializer(LocalDate.class,
                        (JsonSerializer<LocalDate>) serialiser))
                .writer().withAttribute("key", Api.SECRET)
                .writeValueAsString(Map.of("due", Arrays.asList(new LocalDate(2024, 2, 29), null)));
    }

    private static List<Object> queries(Driver driver) throws SQLException {
        Properties login = new Properties();
        login.putAll(Map.of("user", "sa", "password", "hunter2"));
        List<Object> seen = new ArrayList<>();
        try (Connection connection = driver.connect("jdbc:h2:mem:", login); Statement statement =
                connection.createStatement()) {
            statement.execute("create table t(id int primary key, name varchar(9), price decimal(9,2), born date,"
                    + " seen timestamp(9), raw varbinary(9), story clob)");
            connection.setAutoCommit(false);
            try (PreparedStatement insert = connection.prepareStatement("insert into t values (?, ?, ?, ?, ?, ?, ?)")) {
                for (int id = 0; id < 20; id++) {
                    insert.setInt(1, id);
                    insert.setObject(2, id % 3 == 0 ? null : "n\u00e9" + id);
                    insert.setBigDecimal(3, BigDecimal.valueOf(150 * id, 2));
                    insert.setDate(4, java.sql.Date.valueOf("2024-02-29"));
                    insert.setTimestamp(5, Timestamp.valueOf("2024-07-01 00:30:00.123456789"));
                    insert.setBytes(6, new byte[] {(byte) id});
                    insert.setCharacterStream(7, new StringReader("once ".repeat(id)));
                    insert.addBatch();
                }
                seen.add(Arrays.toString(insert.executeBatch()));
            }
            Savepoint full = connection.setSavepoint();
            seen.add(statement.executeLargeUpdate("delete from t where id > 4"));
            connection.rollback(full);
            seen.addAll(rows(statement.executeQuery("select *, cast(born as varchar), cast(seen as varchar) from t")));
            try (ResultSet row = statement.executeQuery("select born from t")) {
                seen.addAll(List.of(row.next(), row.getObject(1, java.time.LocalDate.class),
                        row.getStatement() == statement));
            }
            seen.addAll(rows(connection.getMetaData().getPrimaryKeys(null, "PUBLIC", "T")).subList(1, 5));
            SQLException twice = Case.fails(java.sql.SQLIntegrityConstraintViolationException.class, "",
                    () -> statement.execute("insert into t(id) values (1)"));
            seen.addAll(List.of(twice.getMessage(), twice.getSQLState(), twice.getErrorCode(),
                    statement.getConnection() == connection));
        }
        return seen;
    }

    private static List<Object> rows(ResultSet result) throws SQLException {
        List<Object> cells = new ArrayList<>();
        for (int columns = result.getMetaData().getColumnCount(); result.next(); ) {
            for (int i = 1; i <= columns; i++) {
                Object cell = result.getObject(i);
                cells.add(cell instanceof byte[] bytes ? Arrays.toString(bytes)
                        : cell instanceof java.sql.Clob text ? text.getSubString(1, 200) : cell);
            }
        }
        return cells;
    }

    private static List<Object> scripts(ScriptEngine engine, Invocable functions) throws Exception {
        java.io.StringWriter printed = new java.io.StringWriter();
        engine.getContext().setWriter(printed);
        engine.put("prices", Map.of("tea", new BigDecimal("1.50")));
        Bindings own = new SimpleBindings();
        own.put("n", 6);
        Object built = engine.eval("def twice(x) { x * 2 }; println 'hi'; total = prices.tea * 3; [a: [1, 2L], b: null]");
        return Arrays.asList(built, engine.get("total"), printed.toString(), functions.invokeFunction("twice", "ab"),
                engine.eval(new StringReader("m = n * 7"), own), own.get("m"), engine.getFactory().getLanguageName(),
                Case.fails(ScriptException.class, "", () -> engine.eval("1 / 0")).getMessage());
    }

    private static List<Object> events(XMLReader parser, String document) throws Exception {
        List<Object> seen = new ArrayList<>();
        SAXException enough = new SAXException("enough") {
            private static final long serialVersionUID = 1;
        };
        DefaultHandler handler = new DefaultHandler() {
            private Locator locator;

            @Override
            public void setDocumentLocator(Locator given) { locator = given; }

            @Override
            public void startElement(String uri, String name, String whole, Attributes attributes) throws SAXException {
                if (name.equals("stop")) throw enough;
                seen.addAll(List.of(uri, name, locator.getLineNumber()));
                for (int i = 0; i < attributes.getLength(); i++) {
                    seen.add(attributes.getQName(i) + attributes.getValue(i));
                }
            }

            @Override
            public void characters(char[] text, int start, int length) { seen.add(new String(text, start, length)); }

            @Override
            public void processingInstruction(String target, String data) { seen.add(target + data); }
        };
        parser.setFeature("http://xml.org/sax/features/namespaces", true);
        parser.setContentHandler(handler);
        parser.setErrorHandler(handler);
        try {
            parser.parse(new InputSource(new StringReader(document)));
        } catch (SAXParseException malformed) {
            seen.addAll(List.of(malformed.getMessage(), malformed.getLineNumber(), malformed.getColumnNumber()));
        } catch (SAXException stopped) {
            seen.add(stopped == enough);
        }
        return seen;
    }

    private static <T> PluginBuilder<T> with(Class<T> api, String... jars) {
        PluginBuilder<T> builder = Case.bare(api);
        for (String jar : jars) builder.jar(Path.of("/usr/share/java", jar + ".jar"));
        return builder;
    }

    private static Path secret() throws Exception {
        return Files.writeString(Path.of("secret.txt").toAbsolutePath(), Api.SECRET);
    }

    private static <T> void readsOnlyIfGranted(PluginBuilder<T> builder, Attempt<T> attempt) throws Exception {
        try (Plugin<T> plugin = builder.open()) {
            Case.fails(Exception.class, "denied: read " + secret(), () -> attempt.on(plugin.get()));
        }
        try (Plugin<T> plugin = builder.options("--read", secret().toString()).open()) {
            Case.same(true, attempt.on(plugin.get()).toString().contains(Api.SECRET));
        }
    }
}
