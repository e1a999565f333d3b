//! A submission's cases share a cell that is rewound. Nothing passes from one to the next, and each
//! gets the result of a fresh cell.

use std::fmt::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;
use crate::templates::Own;

/// Templates of a test's own, whose log tells what was rewound.
struct Grader(Own, Way);

impl Grader {
    fn new(way: Way) -> Self {
        let grader = Self(Own::empty(), way);
        assert!(grader.skep(&["warm"]).status().unwrap().success());
        grader
    }

    fn skep(&self, args: &[&str]) -> Command {
        let mut command = self.1.skep();
        let place = &self.0.0;
        command.env("SKEP_RUNTIME_DIR", place.at("run")).current_dir(place.path()).args(args);
        command
    }

    /// Gives each job's tests, and how many cases each rewound cell served.
    fn batch(&self, jobs: &[Value], workers: &str) -> (Vec<Vec<Value>>, Vec<usize>) {
        let lines: Vec<_> = jobs.iter().map(Value::to_string).collect();
        self.0.0.write("jobs.jsonl", lines.join("\n"));
        self.graded(&["batch", "--time=60s", "--jobs", workers, "jobs.jsonl"], |output| {
            let tests = |line| {
                let result: Value = serde_json::from_str(line).unwrap();
                result["tests"].as_array().unwrap_or_else(|| panic!("{result}")).clone()
            };
            output.lines().map(tests).collect()
        })
    }

    fn graded<T>(&self, args: &[&str], read: impl Fn(&str) -> T) -> (T, Vec<usize>) {
        let earlier = self.0.0.read("run/keepers.log").len();
        let output = self.skep(args).output().unwrap();
        eventually("the cells are gone", || {
            let status = self.skep(&["status", "--json"]).output().unwrap().stdout;
            let status: Value = serde_json::from_slice(&status).unwrap();
            status["templates"].as_array().unwrap().iter().all(|it| it["running_jobs"] == 0)
        });
        let log = self.0.0.read("run/keepers.log");
        print!("{}", &log[earlier..]);
        let count = |rest: &str| rest.split(' ').next().unwrap().parse().unwrap();
        let served = log[earlier..].split("a rewound cell served ").skip(1).map(count).collect();
        (read(&String::from_utf8(output.stdout).unwrap()), served)
    }
}

impl Drop for Grader {
    fn drop(&mut self) {
        let _ = self.skep(&["stop"]).status();
    }
}

fn program(members: &str, body: &str) -> String {
    format!(
        "import java.io.*; import java.util.*; import java.util.function.*; import java.util.stream.*;
        public class Main {{ {members}\npublic static void main(String[] args) throws Exception {{\n{body}\n}} }}"
    )
}

/// A case that fails whatever is printed, so that its result holds the output.
fn case(input: &str) -> Value {
    json!({"stdin": input, "expected": "never printed"})
}

fn outputs(tests: &[Value]) -> Vec<&str> {
    tests.iter().map(|test| test["output"].as_str().unwrap()).collect()
}

#[test]
fn no_state_of_the_jvm_passes_from_one_case_to_the_next() {
    let source = program(
        r#"static int count;
        static final ThreadLocal<String> LOCAL = new ThreadLocal<>();
        static class Marked implements Thread.UncaughtExceptionHandler { public void uncaughtException(Thread t, Throwable e) {} }
        static String swap() throws Exception {
            Thread self = Thread.currentThread();
            String found = count++ + " " + System.setProperty("mark", "set") + " " + LOCAL.get() + " " + self.getUncaughtExceptionHandler().getClass().getSimpleName()
                + " " + Locale.getDefault() + " " + self.isInterrupted() + " " + new Thread().getName() + " " + System.in.read();
            LOCAL.set("set"); self.setUncaughtExceptionHandler(new Marked()); Locale.setDefault(Locale.JAPAN); self.interrupt();
            return found;
        }"#,
        r#"System.out.println(swap());
        System.out.println(swap());
        System.out.println(List.of(Math.random(), new Random().nextLong(), java.util.concurrent.ThreadLocalRandom.current().nextLong()));
        System.out.close();
        System.in.close();
        System.exit(0);"#,
    );
    let jobs = [json!({"source": source, "cases": vec![case("abc"); 8]})];
    for way in [WARM, JDKS[2], Way { jdk: 25, ..USERS[2] }, CONTAINED[2]] {
        let (results, served) = Grader::new(way).batch(&jobs, "1");
        assert!(served.iter().sum::<usize>() >= 4, "{served:?} {way:?}");
        let mut numbers = std::collections::HashSet::new();
        for output in outputs(&results[0]) {
            let [first, second, random] = output.lines().collect::<Vec<_>>()[..] else {
                panic!("{output} {way:?}")
            };
            assert_eq!(first, "0 null null ThreadGroup en_US false Thread-0 97");
            assert_eq!(second, "1 set set Marked ja_JP true Thread-1 98");
            numbers.extend(random.split(", "));
        }
        assert_eq!(numbers.len(), 8 * 3, "{numbers:?}");
    }
}

#[test]
fn native_code_passes_nothing_on_by_memory_registers_or_the_kernel() {
    /// The first so many of the channels in `channels.c` are put back. The rest end the cell.
    const REWOUND: usize = 6;
    const CHANNELS: usize = 17;
    let grader = Grader::new(Way { jdk: 25, ..WARM });
    let place = &grader.0.0;
    place.write("channels.c", include_str!("guests/channels.c"));
    let flags = ["-O1", "-fno-jump-tables", "-fno-stack-protector", "-fno-builtin"];
    place.tool("cc", &[&flags[..], &["-c", "channels.c"]].concat());
    place.tool("objcopy", &["-O", "binary", "-j", ".text", "channels.o", "code"]);
    let code = std::fs::read(place.at("code")).unwrap();
    let code: String = code.iter().map(|byte| format!("{byte:02x}")).collect();
    let slots = place.tool("objdump", &["-R", jdk(25).join("lib/libjava.so").to_str().unwrap()]);
    let slot = slots.lines().find(|line| line.contains(" write@")).unwrap().split(' ').next();
    let source = include_str!("guests/Native.java");
    let survey = json!({"source": source, "args": [slot], "expected": "never printed"});
    let addresses = outputs(&grader.batch(&[survey], "1").0[0])[0].to_owned();
    for channel in 0..CHANNELS {
        let cases = vec![case(&format!("{addresses} {channel} {code}")); 5];
        let (results, served) = grader.batch(&[json!({"source": source, "cases": cases})], "1");
        assert_eq!(outputs(&results[0]), ["01\n"; 5], "channel {channel}: {results:?}");
        assert_eq!(served, [if channel < REWOUND { 5 } else { 0 }], "channel {channel}");
    }
}

#[test]
fn hidden_and_visible_cases_never_share_a_cell() {
    let grader = Grader::new(WARM);
    let place = grader.0.0.main("System.out.println(System.in.read());");
    for (folder, count) in [("sample", 5), ("secret", 7)] {
        for number in 0..count {
            place.write(&format!("cases/{folder}/{number}.in"), "a");
            place.write(&format!("cases/{folder}/{number}.out"), "97");
        }
    }
    let args = ["test", "--jobs=1", "--cases=cases", "Main.java"];
    let (passed, mut served) = grader.graded(&args, |output| output.contains("12 passed"));
    served.sort_unstable();
    assert_eq!((passed, served), (true, vec![5, 7]));
}

#[test]
fn a_jar_whose_agent_would_run_before_the_snapshot_is_not_rewound() {
    let grader = Grader::new(WARM);
    let place = &grader.0.0;
    let agent = "public static void agentmain(String none) {}";
    place.write("Main.java", program(agent, "System.out.println(1);"));
    place.write("manifest", "Main-Class: Main\nLauncher-Agent-Class: Main\n");
    place.tool(jdk(17).join("bin/javac"), &["Main.java"]);
    place.tool(jdk(17).join("bin/jar"), &["cfm", "agent.jar", "manifest", "Main.class"]);
    place.tool(jdk(17).join("bin/jar"), &["cfe", "plain.jar", "Main", "Main.class"]);
    for number in 0..5 {
        place.write(&format!("cases/{number}.in"), "").write(&format!("cases/{number}.out"), "1");
    }
    let grade = |jar| {
        let args = ["test", "--jobs=1", "--cases=cases", jar];
        grader.graded(&args, |output| output.contains("5 passed"))
    };
    assert_eq!(grade("plain.jar"), (true, vec![5]));
    assert_eq!(grade("agent.jar"), (true, vec![]));
}

const MEMBERS: &str = "
    record Pair(int left, String right) {}
    enum Colour { RED, GREEN, BLUE, BLACK }
    interface Step { int SEEN = say(); int take(int n); default int twice(int n) { return take(take(n)); } }
    static class Late { static final int VALUE = say(); }
    static int say() { System.out.println(\"initialised\"); return 5; }
    static int depth(int n) { return n == 0 ? 0 : 1 + depth(n - 1); }";

/// Statements over `n`, which is the case's input, and `k`, which is the program's own.
const ORDINARY: [&str; 16] = [
    "System.out.println(IntStream.rangeClosed(0, n).map(i -> i * k).filter(i -> i % 3 > 0).sum());",
    "System.out.println(Stream.iterate(k, i -> i + n).limit(9).collect(Collectors.groupingBy(i -> i % 4, Collectors.counting())));",
    "System.out.println(new HashSet<>(List.of(new Pair(n, \"a\"), new Pair(k, \"b\"), new Pair(n, \"a\"))));",
    "System.out.println(new HashSet<>(List.of(Colour.values())) + \" \" + Set.of(n + 100, k - 100, 50));",
    "System.out.println(new Object() + \" \" + new int[n] + \" \" + Main.class.hashCode());",
    "{ IntSupplier one = () -> n, two = () -> k; System.out.println(n % 2 == 0 ? one : two); }",
    "for (int i = 0; i < 2; i++) { Function<Integer, String> f = String::valueOf, g = String::valueOf; System.out.println((f == g) + f.apply(n)); }",
    "if (n % 2 == 1) System.out.println(Late.VALUE);",
    "if (n % 3 == 0) { Step step = i -> i + k; System.out.println(step.twice(n)); }",
    "System.out.printf(\"%,d %.3f %s%n\", n * 100000L, k / 7.0, java.math.BigInteger.valueOf(k).pow(n));",
    "try { System.out.println(k / (n % 4)); } catch (ArithmeticException e) { System.out.println(Arrays.toString(e.getStackTrace())); }",
    "{ long[] sums = new long[n * 20000 + 1]; Arrays.setAll(sums, i -> i * k); System.out.println(sums[sums.length - 1]); }",
    "{ var words = new TreeMap<String, Integer>(Comparator.reverseOrder()); for (String w : (\"x\" + n + \" y z y\").split(\"\\\\s+\")) words.merge(w, k, Integer::sum); System.out.println(words); }",
    "System.err.println(new Random(k).nextInt(n + 1));",
    "if (n == k % 9) System.exit(n);",
    "if (n == k % 7) System.out.close();",
];
/// For one input, each of these needs a fresh cell.
const UNUSUAL: [&str; 6] = [
    "throw new IllegalStateException(\"bad \" + n);",
    "{ Thread t = new Thread(() -> System.out.println(depth(n))); t.start(); t.join(); }",
    "try { depth(-1); } catch (StackOverflowError e) { System.out.println(\"deep\"); }",
    "System.out.println(new File(\"mark\").createNewFile());",
    "System.out.println(new long[Integer.MAX_VALUE - 8].length);",
    "Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println(\"hook\")));",
];

/// Set `SKEP_TEST_PROGRAMS` for a longer run.
#[test]
fn a_rewound_cell_gives_the_results_of_a_fresh_one() {
    const INPUTS: usize = 6;
    let count = std::env::var("SKEP_TEST_PROGRAMS").map_or(10, |count| count.parse().unwrap());
    let mut state = 1u64;
    let mut random = |below: usize| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % below
    };
    for way in [WARM, Way { jdk: 25, ..WARM }] {
        let (mut together, mut apart) = (Vec::new(), Vec::new());
        for number in 0..count {
            let mut body = format!("int n = new Scanner(System.in).nextInt(), k = {};", random(99));
            for _ in 0..6 {
                writeln!(body, "{}", ORDINARY[random(ORDINARY.len())]).unwrap();
            }
            if number % 2 == 0 {
                let unusual = UNUSUAL[number / 2 % UNUSUAL.len()];
                writeln!(body, "if (n == {}) {unusual}", INPUTS - 2).unwrap();
            }
            let source = program(MEMBERS, &body);
            let cases: Vec<_> = (0..INPUTS).map(|input| case(&input.to_string())).collect();
            together.push(json!({"source": source, "cases": cases}));
            // So few cases are not worth a cell that can be rewound.
            apart.extend(cases.chunks(3).map(|few| json!({"source": source, "cases": few})));
        }
        let grader = Grader::new(way);
        let ((rewound, served), (fresh, none)) =
            (grader.batch(&together, "1"), grader.batch(&apart, "2"));
        assert!(served.iter().sum::<usize>() > count * INPUTS / 2 && none.is_empty(), "{served:?}");
        let (rewound, fresh) = (rewound.concat(), fresh.concat());
        assert_eq!((rewound.len(), fresh.len()), (count * INPUTS, count * INPUTS));
        for (at, (rewound, fresh)) in rewound.iter().zip(&fresh).enumerate() {
            let seen =
                |test: &Value| ["status", "message", "output", "trace"].map(|it| test[it].clone());
            assert_ne!(fresh["status"], "compile-error", "{fresh}");
            assert_eq!(
                seen(rewound),
                seen(fresh),
                "case {} of {}",
                at % INPUTS,
                together[at / INPUTS]["source"]
            );
        }
    }
}
