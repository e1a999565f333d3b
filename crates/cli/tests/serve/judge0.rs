//! Judge0's API.

use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{
    Client, Daemon, SLEEPER, Server, base64, certify, java, says, serve, serve_as, text,
};
use crate::support::{CONTAINED, Place, WARM, Way};
use crate::web::{eventually, read_head};

const WAIT: &str = "POST /submissions?wait=true&fields=*";

/// Judges a source, with more fields, and checks the number of its status.
#[track_caller]
fn judge(client: &Client, language: u32, source: &str, mut more: Value, status: u32) -> Value {
    (more["language_id"], more["source_code"]) = (json!(language), json!(source));
    let answer = client.expect(201, WAIT, more);
    assert_eq!(answer["status"]["id"], status, "{answer:#}");
    answer
}

/// A zip of these files, in base64.
fn zip(files: &[(&str, &[u8])]) -> String {
    let place = Place::new();
    let mut words = vec!["-C", "work", "zip", "-q", "../all.zip"];
    for (name, content) in files {
        place.write(&format!("work/{name}"), content);
        words.push(name);
    }
    place.tool("env", &words);
    base64(&place, "all.zip")
}

#[test]
fn three_real_clients_work() {
    let place = Place::new();
    Server::start(&place, &[]).python("clients.py");
}

#[test]
fn every_built_in_language_runs_within_the_default_limits() {
    runs_every_language(WARM);
}

#[test]
fn every_built_in_language_runs_in_a_container() {
    runs_every_language(CONTAINED[0]);
    runs_every_language(CONTAINED[2]);
}

fn runs_every_language(way: Way) {
    let place = Place::new();
    let server = Server::of(&mut serve_as(way, &place, &[]));
    for (language, source) in [
        (62, &*java("System.out.println(args[1] + new Scanner(System.in).next());")),
        (71, "import sys, json; print(sys.argv[2] + input())"),
        (
            50,
            "#include <stdio.h>\nint main(int c, char **v) { printf(\"%s%c\", v[2], getchar()); }",
        ),
        (
            54,
            "#include <cstdio>\nint main(int, char **v) { std::printf(\"%s%c\", v[2], std::getchar()); }",
        ),
        (63, "console.log(process.argv[3] + require('fs').readFileSync(0))"),
        (46, "echo \"$2$(cat)\""),
    ] {
        let more = json!({"command_line_arguments": "a '$(b); c'", "stdin": "!", "expected_output": "$(b); c! \r\n\n"});
        judge(&server, language, source, more, 3);
    }
    let sized = json!({"stdin": "x".repeat(100_000), "expected_output": "100000"});
    judge(&server, 71, "import os; print(len(os.read(0, os.fstat(0).st_size)))", sized, 3);
    // 32 MB of stack is within Judge0's default, and beyond the usual one.
    let deep = "int main() { volatile char big[32 << 20]; for (int i = sizeof big; i--;) big[i] = N; return big[9]; }";
    judge(&server, 50, deep, json!({"compiler_options": "-DN=0"}), 3);
    judge(&server, 50, deep, json!({"compiler_options": "-DN=0", "stack_limit": 8000}), 7);
}

#[test]
fn each_ending_has_its_status() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let script = |source, more, status| judge(&server, 46, source, more, status);
    let accepted = script(
        "echo a; echo b >&2",
        json!({"redirect_stderr_to_stdout": true, "number_of_runs": "3"}),
        3,
    );
    assert_eq!((&accepted["stdout"], &accepted["stderr"]), (&json!("a\nb\n"), &Value::Null));
    assert!(text(&accepted["time"]).parse::<f64>().is_ok() && accepted["memory"].is_u64());
    script("echo ' a'", json!({"expected_output": "a"}), 4);
    script("sleep 9", json!({"wall_time_limit": 1}), 5);
    script("while :; do :; done", json!({"cpu_time_limit": 0.1, "cpu_extra_time": 0}), 5);
    let slow =
        script("for ((i = 0; i < 30000; i++)); do :; done", json!({"cpu_time_limit": 0.001}), 5);
    assert_eq!(slow["exit_code"], 0);
    says(&judge(&server, 62, "class Main {", json!({}), 6)["compile_output"], "Main.java:1");
    says(&judge(&server, 50, "int main( {", json!({}), 6)["compile_output"], "main.c:1");
    script("kill -SEGV $$", json!({}), 7);
    script("yes", json!({"max_file_size": 4}), 8);
    script("exec yes >file", json!({"max_file_size": 4}), 8);
    script("kill -FPE $$", json!({}), 9);
    script("kill -ABRT $$", json!({}), 10);
    assert_eq!(script("exit 3", json!({}), 11)["message"], "Exited with error status 3");
    script("kill -KILL $$", json!({}), 12);
}

#[test]
fn fields_encodings_batches_and_lists() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let binary =
        server.expect(201, WAIT, json!({"language_id": "46", "source_code": r"printf '\377'"}));
    let path = format!("/submissions/{}", text(&binary["token"]));
    says(&binary["error"], "base64_encoded=true");
    server.expect(400, &format!("GET {path}"), Value::Null);
    assert_eq!(
        server.get(&format!("{path}/?base64_encoded=true&fields=stdout,status_id")),
        json!({"stdout": "/w==", "status_id": 3})
    );
    says(
        &server.expect(400, &format!("GET {path}?fields=stdout,x"), Value::Null),
        "invalid fields: [x]",
    );
    assert!(
        server
            .raw("POST /submissions?wait=true", "language_id=46&source_code=echo+form")
            .body
            .contains(r#""form\n""#)
    );

    let wrong = json!({"language_id": 999, "memory_limit": 512_001, "wall_time_limit": "x", "enable_network": true});
    let batch = json!({"submissions": [{"language_id": 46, "source_code": "ZWNo\nbyBh"}, wrong, {"language_id": 62}]});
    let answers = server.expect(201, "POST /submissions/batch?base64_encoded=true", batch);
    assert_eq!(
        answers[1],
        json!({
            "language_id": ["language with id 999 doesn't exist"], "memory_limit": ["must be less than or equal to 512000"],
            "wall_time_limit": ["is not a number"], "enable_network": ["enabling network is not allowed"],
        })
    );
    assert_eq!(answers[2], json!({"source_code": ["can't be blank"]}));
    let token = text(&answers[0]["token"]);
    server.result(token);
    assert_eq!(
        server.get(&format!("/submissions/batch?tokens={token},x&fields=stdout")),
        json!({"submissions": [{"stdout": "a\n"}, null]})
    );
    server.expect(422, "POST /submissions/batch", json!({"submissions": [7]}));
    server.expect(400, "POST /submissions/batch", json!({"submissions": vec![json!({}); 21]}));

    let page = server.get("/submissions?per_page=1&fields=token");
    assert_eq!(
        (&page["submissions"], &page["meta"]["total_pages"]),
        (&json!([{"token": token}]), &json!(3))
    );
    assert_eq!(
        server.get("/statistics")["statuses"],
        json!([{"status": {"id": 3, "name": "Accepted"}, "count": 3}])
    );
    assert!(server.get("/system_info")["Mem"].is_string());
    assert_eq!(server.expect(200, &format!("DELETE {path}"), Value::Null)["stdout"], "/w==");
    server.expect(404, &format!("GET {path}"), Value::Null);
}

#[test]
fn parameters_come_in_the_query_the_body_or_a_multipart_form() {
    let place = Place::new();
    let server = Server::start(&place, &["--cold"]);
    let coded = json!({"language_id": 46, "source_code": "ZWNobyBh", "base64_encoded": true, "wait": "true", "fields": "stdout"});
    assert_eq!(server.expect(201, "POST /submissions", coded.clone()), json!({"stdout": "YQo="}));
    assert!(server.expect(201, "POST /submissions?wait=false", coded.clone())["token"].is_string());
    let answers = server.expect(201, "POST /submissions/batch", json!({"submissions": [coded]}));
    assert!(answers[0]["stdout"] == "YQo=" && answers[0]["token"].is_string(), "{answers:#}");
    let plain = json!({"language_id": 46, "source_code": "cat"});
    let batch = json!({"submissions": [plain], "wait": true});
    assert_eq!(server.expect(201, "POST /submissions/batch?stdin=q", batch)[0]["stdout"], "q");
    says(&server.expect(400, "POST /submissions?wait=soon", plain), "wait is not true or false");

    place.write("script.sh", "cat - in.txt").write("in.txt", "é").write("latin1", b"\xe9");
    place.tool("zip", &["-q", "files.zip", "in.txt"]);
    let url = format!("http://{}/{}/submissions", server.address, server.token);
    let form = |stdin: &str| {
        let fields = [
            "language_id=46",
            "source_code=@script.sh",
            "additional_files=@files.zip",
            "wait=true",
            stdin,
        ];
        let fields = fields.into_iter().flat_map(|field| ["-F", field]);
        let words = Vec::from_iter(["-s", "--noproxy", "*", &url].into_iter().chain(fields));
        serde_json::from_str::<Value>(&place.tool("curl", &words)).unwrap()
    };
    assert_eq!(form("stdin=a\r\nb")["stdout"], "a\r\nbé");
    says(&form("stdin=@latin1"), "stdin is not UTF-8");
    let cut_short =
        server.raw("POST /submissions\r\nContent-Type: multipart/form-data; boundary=b", "--b\r\n");
    assert_eq!(cut_short.status, 400);
    assert_eq!(server.raw("POST /submissions", "language_id=46&source_code=%e9").status, 422);
}

#[test]
fn a_field_that_would_not_be_obeyed_is_refused() {
    let place = Place::new();
    let server = Server::start(&place, &["--cold"]);
    for (name, value) in [
        ("expectedOutput", json!("a")),
        ("enable_per_process_and_thread_time_limit", json!(true)),
        ("enable_per_process_and_thread_memory_limit", json!(true)),
    ] {
        let request = json!({"language_id": 46, "source_code": "true", name: value});
        assert!(server.expect(422, WAIT, request)[name].is_array());
    }
    judge(
        &server,
        46,
        "true",
        json!({"token": null, "enable_per_process_and_thread_time_limit": false}),
        3,
    );
    let batch =
        json!({"submissions": [{"language_id": 46, "source_code": "true"}], "cpu_time_limit": 1});
    says(&server.expect(422, "POST /submissions/batch", batch), "cpu_time_limit");
}

#[test]
fn additional_files_are_unpacked_within_bounds() {
    let place = Place::new();
    let server = Server::start(&place, &[]);
    let helper = br#"class Helper { static String name() { return "data/in.txt"; } }"#;
    let files = zip(&[
        ("Helper.java", helper),
        ("Unused.java", b"broken"),
        ("Main.java", b"old"),
        ("data/in.txt", b"read"),
    ]);
    let source = java("System.out.print(Files.readString(Path.of(Helper.name())));");
    judge(
        &server,
        62,
        &source,
        json!({"additional_files": files, "expected_output": "read", "compiler_options": "-cp .:a.jar"}),
        3,
    );
    let main = java("System.out.print(6 * 7);");
    let files = zip(&[
        ("Main.java", main.as_bytes()),
        ("compile", b"javac Main.java"),
        ("run", b"java Main"),
    ]);
    let request = json!({"language_id": 89, "additional_files": files, "memory_limit": 512_000, "cpu_time_limit": 15, "wall_time_limit": 20});
    let answer = server.expect(201, WAIT, request);
    assert_eq!(answer["stdout"], "42", "{answer:#}");
    for (files, why) in [
        (zip(&[("a", b""), ("../escape", b"x")]), "not a path beneath"),
        (zip(&[("big", &vec![0; 11 << 20])]), "10 MiB each"),
        ("bm90IGEgemlw".into(), "not a usable zip"),
    ] {
        let request = json!({"language_id": 46, "source_code": "true", "additional_files": files});
        says(&server.expect(422, WAIT, request)["additional_files"], why);
    }
}

#[test]
fn the_operator_adds_a_language() {
    let place = Place::new();
    place.write(
        "skep.toml",
        "[[language]]\nname = 'awk'\nids = [46]\nsource = 'a.awk'\nrun = '''\nawk -f a.awk\n'''\n\
        [[language]]\nname = 'Python'\nrun = 'true'\n\
        [[language]]\nname = 'absent'\nneeds = 'no-such-program'\nids = [900]\nrun = 'true'\n"
            .replace('\n', "\r\n"),
    );
    let server = Server::start(&place, &["--config", "skep.toml"]);
    judge(&server, 46, "{ print $2 }", json!({"stdin": "a b", "expected_output": "b"}), 3);
    for absent in [900, 71] {
        server.expect(404, &format!("GET /languages/{absent}"), Value::Null);
    }
}

#[test]
fn a_callback_goes_only_to_a_listed_host_and_survives_a_kill() {
    let (place, listener) = (Place::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (host, unlisted) =
        (listener.local_addr().unwrap().to_string(), TcpListener::bind("127.0.0.1:0").unwrap());
    let unlisted = unlisted.local_addr().unwrap();
    let options = ["--callback-host", &host, "--callback-host", "127.0.0.1", "--slots", "1"];
    let server = Server::start(&place, &options);
    let request =
        |url: String| json!({"language_id": 46, "source_code": "echo a", "callback_url": url});
    for url in [
        format!("http://{unlisted}/"),
        format!("http://{host}@{unlisted}/"),
        format!("ftp://{host}/"),
    ] {
        assert!(server.expect(422, WAIT, request(url))["callback_url"].is_array());
    }
    let token = server.expect(
        201,
        "POST /submissions",
        request(format!("http://u:p@{host}/done?n=1")),
    )["token"]
        .take();
    listener.set_nonblocking(true).unwrap();
    let accept = || eventually(|| listener.accept().ok()).0;
    // The first try is hung up on, and the server is killed during the second.
    drop(accept());
    let _unanswered = accept();
    drop(server);

    let server = Server::start(&place, &options);
    let mut stream = BufReader::new(accept());
    let head = read_head(&mut stream);
    assert!(
        head[0] == "PUT /done?n=1 HTTP/1.1" && head.contains(&"authorization: Basic dTpw".into()),
        "{head:?}"
    );
    stream.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    let mut body = String::new();
    stream.read_to_string(&mut body).unwrap();
    let body: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        (&body["token"], &body["stdout"], &body["status"]["id"]),
        (&token, &json!("YQo="), &json!(3))
    );
    let busy =
        server.expect(201, "POST /submissions", json!({"language_id": 46, "source_code": SLEEPER}));
    server.expect(400, &format!("DELETE /submissions/{}", text(&busy["token"])), Value::Null);
}

#[test]
fn an_https_callback_checks_the_certificate() {
    let place = Place::new();
    certify(&place);
    let mut openssl = Command::new("openssl");
    openssl.args("s_server -accept 127.0.0.1:0 -cert cert.pem -key key.pem".split(' '));
    let mut receiver = Daemon::spawn(openssl.current_dir(place.path()).stdin(Stdio::piped()));
    let host = format!("127.0.0.1:{}", receiver.expect("ACCEPT 127.0.0.1:"));
    let request = json!({"language_id": 46, "source_code": "true", "callback_url": format!("https://{host}/secure")});
    let mut server = Server::start(&place, &["--callback-host", &host]);
    server.expect(201, WAIT, request.clone());
    server.daemon.expect("invalid peer certificate");
    drop(server);
    assert!(!receiver.log().contains("PUT"));
    let server =
        Server::of(serve(&place, &["--callback-host", &host]).env("SSL_CERT_FILE", "ca.pem"));
    server.expect(201, WAIT, request);
    receiver.expect("PUT /secure");
}
