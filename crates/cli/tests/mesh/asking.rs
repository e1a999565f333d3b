//! `skep protocol ask`.

use std::process::{Command, Stdio};

use crate::harness::{ASK, Mesh};
use crate::support::{COLD, WARM, Way, binary, eventually, jdk};

/// What each node does depends on its name.
const BY_NAME: &str = r#"switch (args[Integer.parseInt(System.getProperty("skep.node").substring(1))]) {
    case "hello" -> System.out.print("h\u00e9llo\n\u001b[2J\rn9: forged");
    case "exit" -> { System.err.println("bye"); System.exit(3); }
    case "throw" -> throw new IllegalStateException("no");
    case "hoard" -> { var kept = new java.util.ArrayList<long[]>(); while (true) kept.add(new long[100_000]); }
    case "flood" -> { while (true) System.out.write(new byte[65536]); }
    case "sleep" -> Thread.sleep(600_000);
    case "bytes" -> System.out.write(new byte[] {-1, 0});
    case "large" -> System.out.print("0123456789abcde\n".repeat(1 << 20));
    case "medium" -> System.out.print("0123456789abcde\n".repeat(1 << 14));
    default -> {}
}"#;

fn said(answer: &serde_json::Value) -> (&str, &str) {
    (answer["status"].as_str().unwrap(), answer["message"].as_str().unwrap_or_default())
}

#[test]
fn each_node_answers_once_or_is_named_with_the_reason() {
    // n1 and n2 form a cycle with n0. n4 lies beyond n3, which refuses, and n6 beyond n5, which dies.
    let mut mesh = Mesh::new(7);
    mesh.add(1, "protocols = ['ask']");
    mesh.add(3, "protocols = ['healthd']");
    [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (1, 5), (5, 6)]
        .iter()
        .for_each(|&(a, b)| mesh.link(a, b, ""));
    mesh.start_all();
    mesh.place.main(BY_NAME);
    assert_eq!(mesh.ask("Main.java - - - - - - -")["n6"]["status"], "ok");
    mesh.stop(5);
    let output = mesh.command(&format!("{ASK} Main.java - hello exit")).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    let text = "n1: héllo\nn1: \\u{1b}[2J\\rn9: forged\n";
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stdout)), (Some(1), text));
    let beyond = "did not answer: it lies beyond a node that refused or did not answer";
    let (before, after) = errors.split_once("ask.").unwrap();
    assert_eq!(
        [before, &after[12..]].concat(),
        format!(
            "n2: bye\nskep: n2 failed: the program exited with code 3\n\
             skep: n3 refused: this node does not take  from its signer\n\
             skep: n4 {beyond}\nskep: n5 did not answer: its link is down\nskep: n6 {beyond}\n\
             skep: 2 of 7 nodes answered, 1 failed, 1 refused, 3 did not answer\n"
        )
    );
    for node in 0..3 {
        eventually("the questions end", || mesh.status(node).protocols.is_empty());
        assert_eq!(mesh.place.read(&format!("n{node}.log")).matches("started ask").count(), 2);
        assert!(!mesh.place.tool("ls", &[&format!("n{node}/store")]).contains(".jar"));
    }
}

#[test]
fn whatever_the_program_does_its_node_carries_the_answers_of_others() {
    let mut mesh = Mesh::new(4);
    mesh.add(2, "limits = { memory = '48M' }");
    (1..4).for_each(|node| mesh.link(node - 1, node, ""));
    mesh.place.tool("chown", &["-R", "65534:65534", "n3"]);
    let ways = [WARM, Way { jdk: 25, ..WARM }, COLD, Way { unprivileged: true, ..WARM }];
    for (node, way) in ways.into_iter().enumerate() {
        mesh.way = way;
        mesh.start(node);
    }
    mesh.way = WARM;
    mesh.await_links();
    mesh.place.main(BY_NAME);
    let answers = mesh.ask("Main.java flood throw hoard bytes");
    assert_eq!(said(&answers["n0"]).0, "output-limit");
    let trace = answers["n1"]["errors"].as_str().unwrap();
    assert!(trace.contains("IllegalStateException: no") && trace.lines().count() == 2, "{trace}");
    assert_eq!((said(&answers["n1"]).0, &answers["n1"]["exit_code"]), ("exit", &1.into()));
    assert_eq!(said(&answers["n2"]).0, "memory-limit");
    assert_eq!((said(&answers["n3"]).0, &answers["n3"]["output_base64"]), ("ok", &"/wA=".into()));

    let hasty = "protocol ask --node n0 --key signer.key --time 1s --wait 2m";
    mesh.fails(
        &format!("{hasty} Main.java sleep - - -"),
        1,
        "n0 failed: the guest reached its time",
    );
}

#[test]
fn long_answers_arrive_whole_through_nodes_with_less_bandwidth() {
    let mut mesh = Mesh::new(5);
    for (node, bandwidth) in ["64M", "8M", "64M", "100K", "64M"].into_iter().enumerate() {
        mesh.add(node, &format!("limits = {{ bandwidth = '{bandwidth}', cpu = '200%' }}"));
    }
    [(0, 1), (1, 2), (0, 3), (3, 4)].iter().for_each(|&(a, b)| mesh.link(a, b, ""));
    mesh.start_all();
    mesh.place.main(BY_NAME);
    let answers = mesh.ask("Main.java large medium large - medium");
    for (answer, lines) in answers.values().zip([1 << 20, 1 << 14, 1 << 20, 0, 1 << 14]) {
        assert_eq!(said(answer), ("ok", ""), "{}", answer["node"]);
        assert!(answer["output"] == "0123456789abcde\n".repeat(lines), "{}", answer["node"]);
    }
}

#[test]
fn a_node_that_dies_meanwhile_is_named_and_an_asker_that_dies_ends_the_question() {
    let mut mesh = Mesh::linked(3, &[(0, 1), (0, 2)]);
    mesh.place.main(BY_NAME);
    let begin = |mesh: &Mesh, words: &str, node| {
        let mut command = mesh.command(&format!("{ASK} Main.java {words}"));
        let child = command.stderr(Stdio::piped()).spawn().unwrap();
        eventually("the question spreads", || !mesh.status(node).protocols.is_empty());
        child
    };
    let mut asker = begin(&mesh, "sleep sleep sleep", 2);
    // Two questions at once do not disturb each other, wherever they are asked.
    let other = ASK.replace("n0", "n1");
    mesh.fails(&format!("{other} Main.java - - -"), 0, "3 of 3 nodes answered");
    asker.kill().and_then(|()| asker.wait()).unwrap();
    eventually("it ends", || (0..3).all(|node| mesh.status(node).protocols.is_empty()));

    let asker = begin(&mesh, "- - sleep", 2);
    mesh.stop(2);
    let said = String::from_utf8(asker.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.starts_with("skep: n2 did not answer: its link is down\n"), "{said}");
}

#[test]
fn a_question_takes_a_jar_stays_inside_borders_and_explains_mistakes() {
    let mut mesh = Mesh::new(2);
    mesh.add(0, "borders = ['n1']");
    mesh.link(0, 1, "border = true");
    mesh.start_all();
    mesh.place.main(r#"System.out.print(String.join("|", args));"#);
    mesh.place.tool(jdk(17).join("bin/javac"), &["-d", "classes", "Main.java"]);
    mesh.place.tool(jdk(17).join("bin/jar"), &["cfe", "app.jar", "Main", "-C", "classes", "."]);
    assert_eq!(mesh.ok(&format!("{ASK} app.jar a -- -b")), "n0: a|-b");
    assert_eq!(mesh.ask("app.jar --border n1").len(), 2);

    mesh.place
        .write("Bad.java", "class Bad {\nint x = \"\"; }")
        .write("None.java", "class None {}");
    mesh.fails(&format!("{ASK} Bad.java"), 2, "Bad.java:2: error");
    mesh.fails(&format!("{ASK} None.java"), 2, "no class with a main method");
    mesh.fails(&format!("{ASK} lode"), 2, "one of the probes load, memory");
    mesh.ok("protocol key other.key");
    mesh.fails("protocol ask --node n0 --key other.key app.jar", 1, "not from a signer");
    mesh.ok(&format!("protocol pack {}/../../java/ask", env!("CARGO_MANIFEST_DIR")));
}

/// The benchmark checks every answer, and fails on a wrong one.
#[test]
fn nodes_in_network_namespaces_join_by_tickets_and_answer_while_one_is_cut_off() {
    let mut bench = Command::new("python3");
    bench.args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/mesh.py")]);
    bench.envs(WARM.skep().get_envs().filter_map(|(name, value)| Some((name, value?))));
    bench.env("PATH", "/usr/bin:/usr/sbin");
    bench.args(["--only", "ask", "--nodes", "5", "--rounds", "1", "--patient", "--skep"]);
    let output = bench.arg(binary()).output().unwrap();
    let table = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && table.contains("n4 refused"), "{output:?}");
    assert!(table.contains("n5 did not answer"), "{table}");
}
