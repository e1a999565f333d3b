//! Capabilities, limits and counters.

use crate::harness::{Mesh, PROBE};
use crate::support::{BOTH, eventually};

#[test]
fn a_protocol_gets_what_both_its_token_and_the_node_allow() {
    for way in BOTH {
        let mut mesh = Mesh::new(1);
        mesh.way = way;
        let at = |name| mesh.place.write(name, "text").at(name);
        let [both, node_only, log] = ["both", "node-only", "log"].map(at);
        let [key, _] = ["k", "unasked"].map(|name| mesh.ok(&format!("protocol key {name}.key")));
        mesh.add(
            0,
            &format!(
                "read = {{ both = '{both}', node-only = '{node_only}', absent = '/no/such' }}"
            ),
        );
        mesh.add(0, &format!("write = {{ log = '{log}' }}\nkeys = {{ k = '../k.key', unasked = '../unasked.key' }}"));
        mesh.start_all();
        mesh.probe(
            1,
            "--read both,token-only,absent --write log,both --use-key k --memory 8G --cpu 10%",
        );
        let probe = mesh.talk(0, "probe", "");
        assert_eq!([probe.ask("read both"), probe.ask("write log new")], ["text", "done"]);
        for withheld in ["read node-only", "read token-only", "read absent", "sign unasked"] {
            assert_eq!(probe.ask(withheld), "NoSuchElementException");
        }
        assert_eq!(probe.ask(&format!("open {node_only}")), "NoSuchFileException");
        assert_ne!(probe.ask("write both new"), "done");
        assert_eq!([mesh.place.read("both"), mesh.place.read("log")], ["text", "new"]);
        assert_eq!(format!("ed25519/{}", probe.ask("sign k")), format!("{key} true false"));
        assert_eq!(
            [probe.ask("timer"), probe.ask("thread"), probe.ask("print")],
            ["rang", "ran", "done"]
        );
        eventually("its line is logged, tamed", || {
            mesh.place.read("n0.log").contains("[probe] before\\u{1b}[2Jafter")
        });
        mesh.await_refusal(0, &format!("may not read {node_only}"));
        let status = mesh.protocol(0, "probe").unwrap();
        assert_eq!(status.withheld, ["read absent", "read token-only", "write both"]);
        assert_eq!((status.limits.memory, status.limits.cpu), (128 << 20, 10));
        // A status has no figures from a keeper that takes more than a second to answer.
        eventually("its usage is measured", || {
            let usage = mesh.protocol(0, "probe").unwrap().usage;
            usage.cpu_ms > Some(0) && usage.peak_memory_bytes > Some(0)
        });
    }
}

#[test]
fn no_grant_shows_the_nodes_folder_or_a_keys_secret() {
    let mut mesh = Mesh::new(1);
    mesh.ok("protocol key k.key");
    mesh.place.write("plain", "text");
    mesh.add(
        0,
        &format!("read = {{ all = '{}' }}\nkeys = {{ k = '../k.key' }}", mesh.place.at("")),
    );
    mesh.start_all();
    mesh.probe(1, "--read all --use-key k");
    let probe = mesh.talk(0, "probe", "");
    let open = |name| probe.ask(&format!("open {}", mesh.place.at(name)));
    assert_eq!(open("plain"), "text");
    for secret in ["n0/node.key", "n0/node.toml", "k.key"] {
        assert!(!open(secret).contains("ed25519"), "{secret}");
    }
}

#[test]
fn a_protocol_that_fails_is_restarted_and_disturbs_no_other() {
    let mesh = Mesh::linked(1, &[]);
    mesh.probe(1, "--cpu 1%");
    mesh.ok(&format!("protocol inject {} --node n0", mesh.release(PROBE, "bystander", 1, "")));
    let (probe, bystander) = (mesh.talk(0, "probe", "hello"), mesh.talk(0, "bystander", ""));
    assert_eq!(probe.ask("spin"), "done");
    for (restarts, (command, failure)) in
        (1..).zip([("", "share of CPU"), ("exit", "code 3"), ("hoard", "memory")])
    {
        if !command.is_empty() {
            probe.say(command);
        }
        let status = || mesh.protocol(0, "probe").unwrap();
        eventually(failure, || {
            Some(status()).is_some_and(|now| now.restarts == restarts && now.running)
        });
        assert!(status().last_failure.unwrap().contains(failure), "{}", status());
        assert_eq!([probe.ask("greeting"), bystander.ask("version")], ["hello", "1"]);
    }
    assert_eq!(mesh.protocol(0, "bystander").unwrap().restarts, 0);
}

#[test]
fn a_protocol_within_its_share_of_cpu_runs_on() {
    let mut mesh = Mesh::new(1);
    mesh.add(0, "limits = { cpu = '150%' }");
    mesh.start_all();
    mesh.probe(1, "");
    assert_eq!(mesh.talk(0, "probe", "").ask("spin"), "done");
    eventually("it passes the burst", || {
        mesh.protocol(0, "probe").unwrap().usage.cpu_ms > Some(2500)
    });
    assert_eq!(mesh.protocol(0, "probe").unwrap().last_failure, None);
}

#[test]
fn counters_and_bandwidth_bound_what_is_sent() {
    for (limits, sent, refusal) in [
        ("", 100..=100, "the forward counter of Probe$Numbered is at zero"),
        ("burst = 7", 7..=7, "the forward counter of Probe$Numbered is at zero"),
        ("bandwidth = '1K'", 1..=50, "its bandwidth is used up"),
    ] {
        let mut mesh = Mesh::new(2);
        mesh.add(0, &format!("limits = {{ {limits} }}"));
        mesh.link(0, 1, "");
        mesh.start_all();
        // The session is first, so these are sent while the neighbour has yet to fetch the code.
        let probe = mesh.talk(0, "probe", "");
        probe.say("send 150 1000");
        mesh.probe(1, "");
        assert_eq!(probe.hear(), "done");
        eventually("it hears why", || probe.ask("refusal") == refusal);
        let usage = mesh.protocol(0, "probe").unwrap().usage;
        let count = 150 - usage.refused;
        assert!(sent.contains(&count), "{usage:?}");
        let far = mesh.talk(1, "probe", "");
        let numbers = || serde_json::from_str::<Vec<u32>>(&far.ask("numbers")).unwrap();
        eventually("all that was queued is delivered", || numbers().len() as u64 == count);
        assert!(numbers().is_sorted() && numbers()[0] == 0);
    }
}

#[test]
fn an_echo_in_a_network_of_cycles_costs_two_capsules_for_each_link() {
    let links = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (1, 3)];
    let mesh = Mesh::linked(4, &links);
    mesh.probe(1, "");
    (0..4).for_each(|node| mesh.await_version(node, "probe", Some(1)));
    let total = || {
        let usage = (0..4).map(|node| mesh.protocol(node, "probe").unwrap().usage);
        usage.fold([0; 3], |[a, b, c], u| [a + u.capsules_out, b + u.capsules_in, c + u.refused])
    };
    let each_way = 2 * links.len() as u64;
    eventually("each has greeted each", || total() == [each_way, each_way, 0]);
    assert_eq!(mesh.talk(0, "probe", "").ask("echo"), "done");
    // Each arrival tries two multicasts, and only the first at each of three nodes is paid for.
    eventually("the echo dies", || total() == [2 * each_way, 2 * each_way, 2 * each_way - 3]);
}

#[test]
fn a_border_holds_in_both_directions_unless_both_grant_it() {
    let mut mesh = Mesh::new(3);
    mesh.add(0, "borders = ['n1']");
    (1..3).for_each(|node| mesh.link(0, node, "border = true"));
    mesh.start_all();
    mesh.probe(1, "");
    let probe = mesh.talk(0, "probe", "");
    assert_eq!(probe.ask("neighbours"), "[]");
    probe.say("bypass 0");
    let failure = || mesh.protocol(0, "probe").unwrap().last_failure.unwrap_or_default();
    eventually("the order is refused", || failure().contains("malformed"));
    assert!((1..3).all(|node| mesh.status(node).downloader.tokens_fetched == 0));

    mesh.ok(&format!(
        "protocol inject {} --node n2",
        mesh.release(PROBE, "bystander", 1, "--border n2")
    ));
    mesh.await_refusal(0, "bystander is not granted this border");
    assert_eq!(mesh.status(0).downloader.jars_fetched, 0);

    mesh.probe(2, "--border n1,n2");
    mesh.await_version(1, "probe", Some(2));
    let (probe, received) =
        (mesh.talk(0, "probe", ""), || mesh.protocol(1, "probe").unwrap().usage.capsules_in);
    assert_eq!([probe.ask("neighbours"), probe.ask("bypass 0")], ["[n1]", "done"]);
    eventually("the same order is now carried out", || received() == 2);
    assert_eq!(mesh.status(2).downloader.tokens_fetched, 0);
}

#[test]
fn an_error_in_any_thread_restarts_the_protocol_and_names_the_limit() {
    let mesh = Mesh::linked(1, &[]);
    mesh.plain(
        1,
        r#"static java.util.List<long[]> kept = new java.util.ArrayList<>();
        static int deeper() { return deeper() + 1; }
        protected void message(skep.protocol.Session session, byte[] message) throws Exception {
            Thread thread = new Thread(() -> {
                while (message[0] == 'm') kept.add(new long[100_000]);
                while (message[0] == 't') new Thread(() -> { while (true) java.util.concurrent.locks.LockSupport.park(); }).start();
                if (message[0] == 's') deeper();
                throw new IllegalStateException();
            });
            thread.start();
            thread.join();
            session.send(message);
        }"#,
    );
    mesh.ok("protocol sign plain.jar --key signer.key --memory 48M");
    mesh.ok("protocol inject plain.jar --node n0");
    let (talk, status) = (mesh.talk(0, "plain", ""), || mesh.protocol(0, "plain").unwrap());
    let failures = [
        ("memory", "it reached its memory limit of 48M"),
        ("threads", "it reached its thread limit of 32"),
        ("stack", "it threw java.lang.StackOverflowError"),
    ];
    for (restarts, (command, failure)) in (1..).zip(failures) {
        talk.say(command);
        eventually(failure, || {
            Some(status()).is_some_and(|now| now.restarts == restarts && now.running)
        });
        assert_eq!(status().last_failure.unwrap(), failure);
    }
    assert_eq!((talk.ask("exception").as_str(), status().restarts), ("exception", 3));
}
