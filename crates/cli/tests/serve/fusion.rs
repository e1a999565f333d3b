//! SandboxFusion's `/run_code`, called as trainers call it: with no header.

use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{Client, SLEEPER, Server, java, says, send, serve_as, text};
use crate::support::{CONTAINED, Place, USERS};
use crate::web::eventually;

pub fn run_code(client: &Client, request: Value) -> (u16, Value) {
    let reply =
        send(&client.address, &format!("POST /{}/run_code", client.token), &request.to_string());
    (reply.status, serde_json::from_str(&reply.body).unwrap())
}

fn has_metric(client: &Client, line: &str) -> bool {
    text(&client.get("/metrics")).lines().any(|own| own == line)
}

#[test]
fn java_runs_with_assertions_files_and_each_kind_of_failure() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let ask = |code: &str, run_timeout: f64| {
        run_code(&server, json!({
            "code": java(code), "language": "java", "stdin": "in", "run_timeout": run_timeout, "compile_timeout": 30,
            "memory_limit_MB": -1, "files": {"a.txt": "YQ==", "none": null}, "fetch_files": ["./b.txt", "absent"],
        })).1
    };
    let good = ask(
        r#"Files.copy(Path.of("a.txt"), Path.of("b.txt")); System.out.print(new Scanner(System.in).next());"#,
        60.0,
    );
    assert_eq!(
        (&good["status"], &good["files"]),
        (&json!("Success"), &json!({"./b.txt": "YQ=="})),
        "{good:#}"
    );
    assert_eq!(
        (&good["run_result"]["stdout"], &good["compile_result"]["return_code"]),
        (&json!("in"), &json!(0))
    );
    let failed = ask("assert false;", 60.0);
    assert_eq!(
        (&failed["status"], &failed["run_result"]["return_code"]),
        (&json!("Failed"), &json!(1))
    );
    let broken = ask("int;", 60.0);
    assert_eq!((&broken["status"], &broken["run_result"]), (&json!("Failed"), &Value::Null));
    says(&broken["compile_result"]["stderr"], "Main.java:2");
    let slow = ask("while (true) {}", 0.2);
    assert_eq!(
        (&slow["status"], &slow["run_result"]["status"]),
        (&json!("Failed"), &json!("TimeLimitExceeded"))
    );
    let hurried =
        run_code(&server, json!({"code": java(""), "language": "java", "compile_timeout": 0.001}))
            .1;
    assert_eq!(hurried["compile_result"]["status"], "TimeLimitExceeded");
    assert!(!server.daemon.log().contains(&server.token));
}

#[test]
fn a_source_is_compiled_once_for_each_token() {
    let place = Place::new();
    place.write("skep.toml", "[[token]]\nname = 'other'\nsecret = 'second-secret-token'\n");
    let server = Server::start(&place, &["--config", "skep.toml"]);
    let code = java("System.out.print(new Scanner(System.in).next());");
    for client in [server.client.clone(), server.with_token("second-secret-token")] {
        for case in ["a", "b", "c"] {
            let request =
                json!({"code": code, "language": "java", "stdin": case, "compile_timeout": 30});
            assert_eq!(run_code(&client, request).1["run_result"]["stdout"], case);
        }
    }
    assert!(has_metric(&server, "skep_compile_cache_hits_total 4"));
}

#[test]
fn a_full_queue_is_waited_for_until_the_deadline() {
    let place = Place::new();
    let server = Server::start(&place, &["--slots", "1", "--queue", "1"]);
    let (client, sleeper) = (&server.client, server.occupy(SLEEPER));
    let request = |seconds: f64| json!({"code": "echo ran", "language": "bash", "run_timeout": seconds, "compile_timeout": seconds});
    std::thread::scope(|scope| {
        let patient = scope.spawn(|| run_code(client, request(50.0)));
        assert_eq!(run_code(client, request(0.3)).0, 504);
        server.cancel(&sleeper);
        assert_eq!(patient.join().unwrap().1["run_result"]["stdout"], "ran\n");
    });

    // A client that hangs up gives its slot back.
    let body = json!({"code": SLEEPER, "language": "bash", "run_timeout": 600}).to_string();
    let mut stream = TcpStream::connect(&server.address).unwrap();
    write!(
        stream,
        "POST /{}/run_code HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}",
        server.token,
        body.len()
    )
    .unwrap();
    eventually(|| has_metric(client, "skep_jobs_running 1").then_some(()));
    drop(stream);
    eventually(|| has_metric(client, r#"skep_jobs_total{status="cancelled"} 2"#).then_some(()));
}

#[test]
fn code_is_compiled_and_linked_as_sandboxfusion_does() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let ask = |language: &str, code: &str| {
        run_code(&server, json!({"language": language, "code": code, "compile_timeout": 30})).1
    };
    // Under -O2, a function that lacks its `return` does not come back.
    let code = r#"#include <cstdio>
        #include <openssl/sha.h>
        int say() { for (int i = 0; i < 2; i++) std::putchar('0' + i); }
        int main() { unsigned char sum[32], typeof = 0; SHA256(sum, typeof, sum); say(); std::printf(" %x", sum[0]); }"#;
    let answer = ask("cpp", code);
    assert_eq!(answer["run_result"]["stdout"], "01 e3", "{answer:#}");
    // It runs TypeScript without checking its types.
    assert_eq!(ask("ts", "const n: number = 'a'; console.log(n)")["run_result"]["stdout"], "a\n");
    assert_eq!(ask("ts", "const n = ;")["status"], "Failed");
    let files = json!({"script.py": "biA9IDc="});
    let request =
        json!({"language": "python", "code": "import script; print(script.n)", "files": files});
    assert_eq!(run_code(&server, request).1["run_result"]["stdout"], "7\n");
}

#[test]
fn absolute_paths_reach_the_cells_own_folders_and_no_others() {
    for way in [USERS[0], USERS[2], CONTAINED[0]] {
        let place = Place::new();
        let server = Server::of(&mut serve_as(way, &place, &[]));
        let secret = place.write("secret", "the host's").at("secret");
        let copy = r#"Files.copy(Path.of("/tmp/in/a"), Path.of("/tmp/b")); Files.copy(Path.of("c"), Path.of("d"));"#;
        let script = format!("cp /tmp/in/a /tmp/b; cp c d; ln -s {secret} /tmp/link");
        let c = r#"int system(const char *); int main() { return system("cp /tmp/in/a /tmp/b; cp c d"); }"#;
        for (language, code) in [("java", &*java(copy)), ("bash", &script), ("c", c)] {
            let fetched = ["/tmp/b", "/skep/work/d", "/tmp/link"];
            let files = json!({"/tmp/in/a": "YQ==", "/skep/work/c": "Yw=="});
            let answer = run_code(&server, json!({"language": language, "code": code, "files": files, "fetch_files": fetched, "compile_timeout": 30})).1;
            assert_eq!(
                answer["files"],
                json!({"/tmp/b": "YQ==", "/skep/work/d": "Yw=="}),
                "{way:?} {answer:#}"
            );
        }
        for path in ["/etc/passwd", "/tmp/../etc/passwd", "/tmpx/a", "/skep/code/a"] {
            assert_eq!(
                run_code(&server, json!({"language": "bash", "code": "", "fetch_files": [path]})).0,
                422
            );
        }
    }
}

#[test]
fn a_limit_that_was_lowered_fails_no_case_and_an_unknown_field_is_refused() {
    let place = Place::new();
    place.write("policy.toml", "[limits]\ntime = '2s'\n");
    let server = Server::start(&place, &["--policy", "policy.toml"]);
    let status = |code: &str, timeout: Value| {
        run_code(&server, json!({"language": "bash", "code": code, "run_timeout": timeout})).1["status"].take()
    };
    assert_eq!(status("true", json!(30)), "Success");
    assert_eq!(status("sleep 9", json!(30)), "SandboxError");
    assert_eq!(status("sleep 9", Value::Null), "Failed");
    assert_eq!(run_code(&server, json!({"language": "bash", "code": "", "timeout": 1})).0, 422);
    assert_eq!(run_code(&server, json!({"language": "junit", "code": "", "stdin": "a"})).0, 422);
}
