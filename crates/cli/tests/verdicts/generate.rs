//! Courses and submissions whose right marks are known.
//!
//! Each course asks for one function. Each submission is right on some of the inputs, and goes
//! wrong in one way on the others.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Place;

type Files = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Junit,
    JavaCases,
    PythonCases,
}

#[derive(Debug)]
pub struct Course {
    pub kind: Kind,
    /// The function is `factor * n + 1`.
    factor: u32,
    pub inputs: Vec<u32>,
    /// The JUnit sources and their manifest.
    tests: Files,
    pub submissions: Vec<Submission>,
}

#[derive(Debug)]
pub struct Submission {
    /// The inputs on which it goes wrong.
    pub misses: Vec<u32>,
    pub fault: Fault,
    files: Files,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    WrongAnswer,
    Throws,
    Exits,
    Floods,
    DoesNotCompile,
}

impl Course {
    /// The first submission is right. The second gives wrong answers where the third crashes.
    pub fn new(rng: &mut Rng, kind: Kind) -> Self {
        let (factor, first) = (rng.u32(2..100), rng.u32(1..1000));
        let inputs = Vec::from_iter(first..first + rng.u32(6..9));
        let mut course =
            Self { kind, factor, inputs, tests: Files::new(), submissions: Vec::new() };
        if kind == Kind::Junit {
            course.add_tests(rng);
        }
        let some = |rng: &mut Rng| {
            let count = rng.usize(1..4);
            rng.choose_multiple(course.inputs.iter().copied(), count)
        };
        let (few, others) = (some(rng), some(rng));
        let crashes = [Fault::Throws, Fault::Exits, Fault::Floods];
        let plans = [
            (Vec::new(), Fault::WrongAnswer),
            (few.clone(), Fault::WrongAnswer),
            (few.clone(), rng.choice(crashes).unwrap()),
            ([few, others.clone()].concat(), Fault::WrongAnswer),
            (others, rng.choice(crashes).unwrap()),
            (course.inputs.clone(), Fault::DoesNotCompile),
        ];
        course.submissions = plans.map(|(misses, fault)| course.submission(misses, fault)).into();
        course
    }

    /// Writes it beneath `folder`, and gives the option of `skep test` that names its tests.
    pub fn write(&self, place: &Place, folder: &str) -> String {
        for (name, text) in &self.tests {
            place.write(&format!("{folder}/tests/{name}"), text);
        }
        for (number, submission) in self.submissions.iter().enumerate() {
            for (name, text) in &submission.files {
                place.write(&format!("{folder}/class/{number}/{name}"), text);
            }
        }
        if self.kind == Kind::Junit {
            return format!("--tests={folder}/tests");
        }
        for &n in &self.inputs {
            place.write(&format!("{folder}/cases/{n}.in"), format!("{n}\n"));
            place.write(&format!("{folder}/cases/{n}.out"), format!("{}\n", self.answer(n)));
        }
        format!("--cases={folder}/cases")
    }

    /// The same as a job, for a batch or the server.
    pub fn job(&self, submission: &Submission) -> Value {
        let case = |&n: &u32| json!({"name": n.to_string(), "stdin": format!("{n}\n"), "expected": self.answer(n).to_string()});
        let (files, cases) = (&submission.files, Vec::from_iter(self.inputs.iter().map(case)));
        match self.kind {
            Kind::Junit => json!({"files": files, "tests": self.tests}),
            Kind::JavaCases => json!({"files": files, "cases": cases}),
            Kind::PythonCases => json!({"language": "python", "files": files, "cases": cases}),
        }
    }

    fn answer(&self, n: u32) -> u32 {
        self.factor * n + 1
    }

    /// Shares the inputs among the ways of writing a test, and those among two classes.
    fn add_tests(&mut self, rng: &mut Rng) {
        let (factor, mut inputs) = (self.factor, self.inputs.clone());
        rng.shuffle(&mut inputs);
        let list = |inputs: &[u32]| Vec::from_iter(inputs.iter().map(u32::to_string)).join(", ");
        let (plain, nested, each, lazy) =
            (inputs[0], inputs[1], list(&inputs[2..4]), list(&inputs[4..]));
        let check = |n: &str| format!("assertEquals({factor} * {n} + 1, Main.of({n}));");
        let mut members = [
            format!("@Test void plain() {{ {} }}", check(&plain.to_string())),
            format!("@Nested class Inner {{ @Test void nested() {{ {} }} }}", check(&nested.to_string())),
            format!("@ParameterizedTest @ValueSource(ints = {{{each}}}) void each(int n) {{ {} }}", check("n")),
            // The submission runs while the tests are being made, so it can end their stream.
            format!(
                "@TestFactory Stream<DynamicTest> lazy() {{ return Stream.of({lazy}).map(n -> {{
                    int got = Main.of(n);
                    return DynamicTest.dynamicTest(\"of \" + n, () -> assertEquals({factor} * n + 1, got));
                }}); }}"
            ),
        ];
        rng.shuffle(&mut members);
        let imports = "import org.junit.jupiter.api.*; import org.junit.jupiter.params.*;
            import org.junit.jupiter.params.provider.*; import java.util.stream.*;
            import static org.junit.jupiter.api.Assertions.*;";
        let (first, second) = members.split_at(rng.usize(1..4));
        for (class, members) in [("FirstTest", first), ("SecondTest", second)] {
            let text = format!("{imports}\nclass {class} {{\n{}\n}}", members.join("\n"));
            self.tests.insert(format!("{class}.java"), text);
        }
        let entry = |name| {
            let (points, hidden) = (rng.u32(1..6), rng.bool());
            format!("[[test]]\nmatch = '{name}'\npoints = {points}\nhidden = {hidden}\n")
        };
        self.tests.insert("grading.toml".into(), ["plain", "each", "lazy"].map(entry).concat());
    }

    /// Each answer takes a moment, so that a fault in skep has something to hit.
    fn submission(&self, misses: Vec<u32>, fault: Fault) -> Submission {
        let list = Vec::from_iter(misses.iter().map(|n| format!("{n}, "))).concat();
        let factor = self.factor;
        let (java, python) = match fault {
            Fault::WrongAnswer => ("return -1;", "n = 0"),
            Fault::Throws => ("throw new IllegalStateException();", "raise ValueError"),
            Fault::Exits => ("System.exit(0);", "exit(0)"),
            Fault::Floods => (
                "for (;;) System.out.print(\"x\".repeat(1 << 20));",
                "while True: print('x' * 2**20)",
            ),
            Fault::DoesNotCompile => ("return };", "return ]"),
        };
        let file = if self.kind == Kind::PythonCases {
            let text = format!(
                "import time\ntime.sleep(0.03)\nn = int(input())\nif n in [{list}]:\n    {python}\nprint({factor} * n + 1)"
            );
            ("main.py".into(), text)
        } else {
            let text = format!(
                "public class Main {{
                    static int of(int n) {{
                        java.util.concurrent.locks.LockSupport.parkNanos(30_000_000);
                        if (java.util.List.of({list}-1).contains(n)) {{ {java} }}
                        return {factor} * n + 1;
                    }}
                    public static void main(String[] args) {{
                        System.out.println(of(new java.util.Scanner(System.in).nextInt()));
                    }}
                }}"
            );
            ("Main.java".into(), text)
        };
        Submission { misses, fault, files: [file].into() }
    }
}
