//! JUnit tests and cases, through each API.

use serde_json::{Value, json};

use crate::fusion::run_code;
use crate::harness::{Server, base64, java, says, serve, text};
use crate::support::Place;
use crate::web::eventually;

const TEST: &str = "import org.junit.jupiter.api.*;
    public class SumTest {
        @Test void adds() { Assertions.assertEquals(3, Sum.of(1, 2)); }
        @Test void keeps() { Assertions.assertEquals(1, Sum.of(1, 0)); }
    }";

fn sum(body: &str) -> String {
    format!("class Sum {{ static int of(int a, int b) {{ {body} }} }}")
}

/// The first jobs start cold, which on a busy machine takes long.
fn with_junit(place: &Place) -> Server {
    place.write("policy.toml", "[limits]\ntime = '90s'\n");
    Server::of(serve(place, &["--policy", "policy.toml"]).env_remove("SKEP_JUNIT"))
}

fn statuses(job: &Value) -> Vec<&str> {
    let tests = job["tests"]["tests"].as_array().unwrap_or_else(|| panic!("{job:#}"));
    tests.iter().chain([&job["report"]]).map(|each| text(&each["status"])).collect()
}

#[test]
fn a_submission_is_graded_by_tests_or_cases_and_can_be_cancelled() {
    let place = Place::new();
    let server = with_junit(&place);
    let request = |body| json!({"files": {"Sum.java": sum(body)}, "tests": {"SumTest.java": TEST}});
    let grade = |request| server.expect(200, "POST /v1/test", request);
    assert_eq!(statuses(&grade(request("return a + b;"))), ["passed", "passed", "ok"]);
    assert_eq!(statuses(&grade(request("return a;"))), ["failed", "passed", "exit"]);
    assert_eq!(grade(request("return;"))["report"]["status"], "compile-error");

    // These tests are the client's, and not the guest's.
    for tests in [format!("import no.such.Library; {TEST}"), "class SumTest {}".into()] {
        let job = grade(
            json!({"files": {"Sum.java": sum("return a + b;")}, "tests": {"SumTest.java": tests}}),
        );
        let report = &job["report"];
        assert_eq!([&report["status"], &report["blame"]], ["error", "caller"], "{job:#}");
        assert!(job["tests"]["score"].is_null());
    }

    // A remedy is a value, so that no client is told of the command line's options.
    let tests = json!({"SumTest.java": format!("import org.nosuch.Library; {TEST}")});
    let latin = json!({"base64": base64(place.write("Sum.java", b"class Sum { char c = '\xe9'; }"), "Sum.java")});
    for (request, remedy) in [
        (json!({"files": {"Sum.java": sum("return 0;")}, "tests": tests}), "give-library"),
        (json!({"files": {"Sum.java": latin}, "tests": {"SumTest.java": TEST}}), "name-encoding"),
    ] {
        let job = grade(request);
        assert_eq!(job["report"]["remedy"]["kind"], remedy, "{job:#}");
        assert!(!job.to_string().contains(" --"), "{job:#}");
    }

    let double = java("System.out.println(2 * new Scanner(System.in).nextInt());");
    let cases = json!([{"stdin": "2", "expected": "4"}, {"stdin": "3", "expected": "7"}]);
    assert_eq!(
        statuses(&grade(json!({"source": double, "cases": cases}))),
        ["passed", "failed", "exit"]
    );

    let endless = server.expect(202, "POST /v1/test?wait=false", request("while (true) {}"));
    let id = text(&endless["id"]);
    eventually(|| (server.get(&format!("/v1/jobs/{id}"))["state"] == "running").then_some(()));
    assert_eq!(server.cancel(id)["state"], "cancelled");
}

#[test]
fn junit_is_a_language_for_trainers_and_for_judge0() {
    let place = Place::new();
    let server = with_junit(&place);
    let ask = |body: &str| {
        let files = json!({"Sum.java": base64(place.write("Sum.java", sum(body)), "Sum.java")});
        run_code(
            &server,
            json!({"code": TEST, "language": "junit", "files": files, "run_timeout": 60}),
        )
        .1
    };
    assert_eq!(ask("return a + b;")["status"], "Success");
    let failed = ask("return a;");
    assert_eq!(
        (&failed["status"], &failed["run_result"]["return_code"]),
        (&json!("Failed"), &json!(1))
    );
    says(&failed["run_result"]["stdout"], "failed SumTest.adds");
    says(&ask("return;")["compile_result"]["stderr"], "Sum.java:1");
    let files =
        json!({"Main.java": base64(place.write("Main.java", "class Main {}"), "Main.java")});
    let slow = |run_timeout| {
        let code = r#"class T { Main main; @org.junit.jupiter.api.RepeatedTest(3) void t() throws Exception {
            Thread.sleep(900); java.nio.file.Files.writeString(java.nio.file.Path.of("o"), "a"); } }"#;
        let request = json!({"code": code, "language": "junit", "files": files, "fetch_files": ["o"],
            "run_timeout": run_timeout, "compile_timeout": 60});
        run_code(&server, request).1
    };
    assert_eq!(slow(60)["files"], json!({"o": "YQ=="}));
    assert_eq!(slow(2)["run_result"]["status"], "TimeLimitExceeded");
    assert_eq!(
        run_code(&server, json!({"code": "class A {}", "language": "junit"})).1["status"],
        "Failed"
    );

    for (body, status) in [("return a + b;", 3), ("return a;", 11), ("return;", 6)] {
        let source = TEST.replace("SumTest", "MainTest") + &sum(body);
        let request = json!({"language_id": 5, "source_code": source, "wall_time_limit": 90, "cpu_time_limit": 15});
        let answer = server.expect(201, "POST /submissions?wait=true", request);
        assert_eq!(answer["status"]["id"], status, "{answer:#}");
    }
    let judge = |source: &str| {
        let request = json!({"language_id": 5, "source_code": source, "wall_time_limit": 90});
        server.expect(201, "POST /submissions?wait=true", request)
    };
    let busy = judge(
        "class MainTest { @org.junit.jupiter.api.Test void works() {
            byte[] bytes = new byte[20 << 20];
            var threads = java.lang.management.ManagementFactory.getThreadMXBean();
            for (long start = threads.getCurrentThreadCpuTime(); threads.getCurrentThreadCpuTime() - start < 3e8; ) bytes[0]++;
        } }",
    );
    assert!(text(&busy["time"]).parse::<f64>().unwrap() >= 0.3, "{busy:#}");
    assert!(busy["memory"].as_u64().unwrap() > 20_000, "{busy:#}");
    let broken =
        judge("import no.such.Library; class MainTest { @org.junit.jupiter.api.Test void a() {} }");
    says(&broken["compile_output"], "no.such");
}

#[test]
fn a_machine_without_junit_does_not_fail_the_guest() {
    let place = Place::new();
    let server = Server::of(serve(&place, &[]).env("SKEP_JUNIT", ""));
    let answer = run_code(&server, json!({"code": TEST, "language": "junit"})).1;
    assert_eq!(answer["status"], "SandboxError");
    says(&answer["message"], "install JUnit");
}
