//! `/v1`.

use serde_json::{Value, json};

use crate::harness::{SLEEPER, Server, base64, bash, java, says, text};
use crate::support::{Place, WARM, jdk};

#[test]
fn java_runs_with_input_and_files_warm_and_cold() {
    let source = java(
        r#"System.out.print(args[0] + new Scanner(System.in).nextLine() + Files.readString(Path.of("in/a.txt")));
           System.err.write(255); System.err.flush();
           Files.createDirectory(Path.of("out")); Files.write(Path.of("out/b.bin"), new byte[] {-1});
           Files.writeString(Path.of("c.txt"), "é" + System.getProperty("mode")); Files.writeString(Path.of("d"), "");"#,
    );
    for options in [&[][..], &["--cold"]] {
        let place = Place::new();
        let job = Server::start(&place, options).run("ok", json!({
            "source": source, "args": ["one "], "stdin": "two \n", "files": {"./in/a.txt": {"base64": "dGhyZWU="}},
            "collect": ["out", "c.txt", "absent"], "jvm_options": ["-Dmode=x"],
        }));
        assert_eq!(
            (&job["stdout"], &job["stderr_base64"]),
            (&json!("one two three"), &json!("/w=="))
        );
        assert_eq!(job["files"], json!({"c.txt": "éx", "out/b.bin": {"base64": "/w=="}}));
        assert_eq!(job["report"]["warm"], options.is_empty());
    }
}

#[test]
fn code_comes_as_sources_classes_or_jars() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let library = r#"package p; public class Lib { public static void main(String[] a) { System.out.print("lib"); } }"#;
    place.write("Lib.java", library).tool(jdk(17).join("bin/javac"), &["-d", ".", "Lib.java"]);
    place.tool(jdk(17).join("bin/jar"), &["cfe", "lib.jar", "p.Lib", "p"]);
    let file = |name| json!({"base64": base64(&place, name)});
    let caller = java("p.Lib.main(args);").replace("Main", "Solution");
    for request in [
        json!({"source": format!("\u{feff}{library}\r\n")}),
        json!({"files": {"src\\p\\Lib.java": library}}),
        json!({"files": {"Lib.class": file("p/Lib.class")}}),
        json!({"files": {"lib.jar": file("lib.jar")}}),
        json!({"source": caller, "files": {"libs/lib.jar": file("lib.jar")}}),
        json!({"source": caller, "files": {"p/Lib.java": library}, "main": "Solution"}),
        json!({"files": {"Main.java": java(""), "other.java": library.replace("public class", "class")}, "entry": "other.java"}),
    ] {
        assert_eq!(server.run("ok", request)["stdout"], "lib");
    }
    says(
        &server.run("compile-error", json!({"source": java("int x = ;")}))["compiler_output"],
        "Main.java:2",
    );
    says(&server.run("rejected", json!({"source": "class A {}"})), "main method");
}

#[test]
fn limits_end_a_job_and_cannot_be_raised() {
    let place = Place::new();
    place.write("policy.toml", "[limits]\ntime = \"50s\"\noutput = \"64K\"\n");
    let server = Server::start(&place, &["--policy", "policy.toml"]);
    let spin = java("while (true) {}");
    server.run("time-limit", json!({"source": spin, "limits": {"time": 0.2}}));
    server.run("cpu-limit", json!({"source": spin, "limits": {"cpu": "100ms"}}));
    let hoard =
        java("List<Object> all = new ArrayList<>(); while (true) all.add(new long[1 << 16]);");
    server.run("memory-limit", json!({"source": hoard, "limits": {"memory": "125M"}}));
    assert_eq!(text(&server.run("output-limit", bash("yes"))["stdout"]).len(), 64 << 10);
    for (limits, why) in [
        (json!({"time": "51s"}), "50s"),
        (json!({"memory": "2G"}), "1G"),
        (json!({"cpu": "soon"}), "soon"),
    ] {
        says(&server.expect(422, "POST /v1/run", json!({"source": spin, "limits": limits})), why);
    }
}

#[test]
fn a_request_adds_no_grant_and_no_unsafe_option() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let refused = |field: &str, value: Value, why: &str| {
        says(&server.expect(422, "POST /v1/run", json!({"source": java(""), field: value})), why);
    };
    refused("read", json!(["/etc"]), "unknown field");
    for option in ["-javaagent:a.jar", "-Djava.library.path=/", "-XX:Flags=x", "-Xmx9g", "@options"]
    {
        refused("jvm_options", json!([option]), "not allowed");
    }
    for option in ["-processor P", "-J-Xmx9g", "-g -Xplugin:P", "@options", "--release @options"] {
        refused("compiler_options", json!([option]), "not allowed");
    }
    for path in ["../x", "/etc/x", "a/../../x"] {
        refused("files", json!({path: ""}), "not a path beneath");
        refused("collect", json!([path]), "not a path beneath");
    }
    refused("files", json!({"a": "", "a/b": ""}), "both a file and a folder");
    refused("files", json!({"a": "", "./a": ""}), "twice");
    refused("args", json!(["a\0b"]), "NUL");
    refused("language", json!("cobol"), "python");
    let request = json!({"source": java("assert false;"), "jvm_options": ["-ea"], "compiler_options": ["--release 11"]});
    says(&server.run("exit", request)["stderr"], "AssertionError");
}

#[test]
fn collecting_follows_no_link_and_inflates_no_hole() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let secret = place.write("secret", "hidden").at("secret");
    let collect = |script: &str| json!({"language": "bash", "source": script, "collect": ["link", "up/secret", "real"]});
    let job = server.run(
        "ok",
        collect(&format!("set -e; ln -s {secret} link; ln -s {} up; echo x >real", place.at(""))),
    );
    assert_eq!(job["files"], json!({"real": "x\n"}));
    says(&server.run("output-limit", collect("truncate -s 200M real")), "64 MiB");
}

#[test]
fn output_is_streamed_and_a_job_is_cancelled() {
    let place = Place::new();
    let server = Server::start(&place, &["--slots", "1"]);
    // The character is written in two halves.
    let running = server.submit(r"printf '\303'; sleep 0.3; printf '\251'; sleep 600");
    let waiting = server.submit(SLEEPER);
    let mut events = server.events(&running);
    assert_eq!(events.next().unwrap().0, "start");
    assert_eq!(events.next().unwrap(), ("stdout".into(), json!({"text": "é"})));
    let states = |jobs: Value| [0, 1].map(|at| text(&jobs["jobs"][at]["state"]).to_owned());
    assert_eq!(states(server.get("/v1/jobs")), ["queued", "running"]);
    server.expect(409, &format!("DELETE /v1/jobs/{running}"), Value::Null);

    assert_eq!(server.cancel(&waiting)["started_at"], Value::Null);
    assert_eq!(server.cancel(&running)["stdout"], "é");
    assert_eq!(events.next().unwrap().1["state"], "cancelled");
    assert_eq!(states(server.get("/v1/jobs")), ["cancelled", "cancelled"]);
    assert_eq!(Vec::from_iter(server.events(&running).map(|(name, _)| name)), ["stdout", "done"]);
    server.expect(204, &format!("DELETE /v1/jobs/{running}"), Value::Null);
    server.expect(404, &format!("GET /v1/jobs/{running}"), Value::Null);
    server.run("ok", bash("true"));
}

#[test]
fn a_check_finds_version_skew_and_capabilities_without_running() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    place.write("Main.java", java("Lib.old();") + " class Lib { static void old() {} }");
    place.tool(jdk(17).join("bin/javac"), &["Main.java"]);
    place.tool(jdk(17).join("bin/jar"), &["cfe", "app.jar", "Main", "Main.class"]);
    let check = |library: &str| {
        let files = json!({"app.jar": {"base64": base64(&place, "app.jar")}, "Lib.java": library});
        server.expect(200, "POST /v1/check", json!({"files": files}))
    };
    let sound = check(
        r#"class Lib { static void old() throws Exception { new ProcessBuilder("x").start(); } }"#,
    );
    assert_eq!(
        (&sound["report"]["status"], &sound["check"][1]["input"]),
        (&json!("ok"), &json!("app.jar")),
        "{sound:#}"
    );
    says(&sound["check"][1]["capabilities"], "ProcessBuilder");
    let skewed = check("class Lib {}");
    assert_eq!(skewed["report"]["status"], "exit");
    says(&skewed["check"][1]["findings"], "NoSuchMethod");
    let damaged = server.expect(200, "POST /v1/check", json!({"files": {"a.jar": "no zip"}}));
    assert!(text(&damaged["report"]["message"]).starts_with("a.jar"), "{damaged:#}");
}

#[test]
fn a_check_follows_no_manifest_to_the_hosts_files() {
    let place = Place::new();
    place.write("Main.java", java("Secret.call();") + " class Secret { static void call() {} }");
    place.tool(jdk(17).join("bin/javac"), &["Main.java"]);
    place.write(
        "META-INF/MANIFEST.MF",
        format!("Main-Class: Main\nClass-Path: {}\n", place.at("host.jar")),
    );
    place.tool("zip", &["-q", "host.jar", "Secret.class"]);
    place.tool("zip", &["-q", "app.jar", "Main.class", "META-INF/MANIFEST.MF"]);
    // The command line does follow it.
    assert!(WARM.skep().args(["check", &place.at("app.jar")]).output().unwrap().status.success());
    let (server, jar) =
        (Server::start(&place, &["--cold"]), json!({"base64": base64(&place, "app.jar")}));
    for files in [json!({"app.jar": jar}), json!({"app.jar": jar, "lib/b.jar": jar})] {
        let job = server.expect(200, "POST /v1/check", json!({"files": files}));
        assert_eq!(job["report"]["status"], "exit");
        says(&job["check"][0]["findings"], "Secret");
    }
}

#[test]
fn an_idempotency_key_gives_one_job() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let post = |key: &str| format!("POST /v1/run\r\nIdempotency-Key: {key}");
    let client = &server.client;
    let jobs = std::thread::scope(|scope| {
        let send = |key| scope.spawn(move || client.expect(200, &post(key), bash("date +%N")));
        ["a", "a", "a", "b"].map(send).map(|thread| thread.join().unwrap())
    });
    assert!(jobs[0] == jobs[1] && jobs[1] == jobs[2] && jobs[2]["id"] != jobs[3]["id"]);
    server.expect(422, &post("a"), bash("echo other"));
}

#[test]
fn bad_requests_are_told_why() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let refused = |head: &str, body: &str, status: u16, why: &str| {
        let reply = server.raw(head, body);
        assert!(
            reply.status == status && reply.body.contains(why),
            "{} {}",
            reply.status,
            reply.body
        );
    };
    refused("POST /v1/run", "{\n\"source\": ", 400, "line 2");
    refused("POST /v1/run", "\u{feff}{}", 422, "`source` or `files`");
    refused("POST /submissions", &"[".repeat(100_000), 400, "recursion");
    refused("POST /v1/run?wait=later", "{}", 400, "later");
    refused("POST /v1/run", &" ".repeat((32 << 20) + 1), 413, "32 MiB");
}

#[test]
fn the_replies_fit_the_openapi_description_and_the_metrics_parse() {
    let place = Place::new();
    Server::start(&place, &[]).python("described.py");
}

#[test]
fn a_job_gives_its_request_back() {
    let place = Place::new();
    let server = Server::start(&place, &["--cold"]);
    let request = r#"{"id":12345678901234567890123,"args":["x"],"entry":"b.sh","files":{"a.sh":"","b.sh":"echo $1"},"language":"bash","limits":{"time":"20s"},"stdin":{"base64":"/w=="}}"#;
    let job: Value = serde_json::from_str(&server.raw("POST /v1/run", request).body).unwrap();
    assert_eq!((text(&job["name"]), text(&job["stdout"])), ("12345678901234567890123", "x\n"));
    assert_eq!(server.raw(&format!("GET /v1/jobs/{}/request", text(&job["id"])), "").body, request);

    let submission = json!({"language_id": 46, "source_code": "cat", "stdin": "in"});
    let token = server.expect(201, "POST /submissions", submission)["token"].take();
    let again = server.run("ok", server.get(&format!("/v1/jobs/{}/request", text(&token))));
    assert_eq!(again["stdout"], "in");
}

#[test]
fn a_field_that_would_not_be_obeyed_is_refused_by_name() {
    let place = Place::new();
    let server = Server::start(&place, &["--cold"]);
    for (verb, language, field, value) in [
        ("check", "java", "args", json!(["a"])),
        ("check", "java", "stdin", json!("a")),
        ("check", "java", "collect", json!(["a"])),
        ("run", "junit", "stdin", json!("a")),
        ("run", "junit", "timeline", json!(true)),
        ("run", "python", "main", json!("A")),
        ("run", "python", "compiler_options", json!(["-O"])),
        ("run", "java", "cases", json!([{"expected": ""}])),
    ] {
        let request = json!({"language": language, "source": "", field: value});
        assert_eq!(server.expect(422, &format!("POST /v1/{verb}"), request)["field"], field);
    }
}

#[test]
fn a_request_chooses_its_locale() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let source = java(r#"System.out.printf("%,.1f %s", 1234.5, Locale.getDefault());"#);
    for (locale, output) in [(json!("de_DE"), "1.234,5 de_DE"), (Value::Null, "1,234.5 en_US")] {
        assert_eq!(server.run("ok", json!({"source": source, "locale": locale}))["stdout"], output);
    }
}

#[test]
fn a_query_parameter_is_obeyed_or_refused() {
    let place = Place::new();
    let server = Server::start(&place, &["--cold"]);
    let job = json!({"language_id": 46, "source_code": "sleep 0.2"});
    for (head, named) in [
        ("POST /v1/run?wiat=false", "wiat"),
        ("POST /v1/run?wait=true&wait=false", "twice"),
        ("GET /v1/jobs?wait=true", "offset, limit"),
        ("POST /run_code?run_timeout=1", "run_timeout"),
        ("POST /submissions?base64=true", "base64_encoded"),
        ("GET /submissions?wait=true", "waited"),
        ("GET /languages?fields=id", "fields"),
    ] {
        says(&server.expect(400, head, job.clone())["error"], named);
    }
    let made =
        server.expect(201, "POST /submissions?wait=false&X-Auth-User=a&cpu_time_limit=9", job);
    let shown =
        server.get(&format!("/submissions/{}?wait=true&fields=*&_=1", text(&made["token"])));
    assert_eq!([&shown["status"]["id"], &shown["cpu_time_limit"]], [&json!(3), &json!("9.0")]);
}
