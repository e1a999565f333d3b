//! Host facts, and the probes that come with skep.

use std::net::TcpListener;

use crate::harness::{ASK, Mesh};

#[test]
fn the_probes_agree_with_the_hosts_own_tools() {
    let mut mesh = Mesh::new(2);
    std::fs::remove_file(mesh.place.at("n0/node.toml")).unwrap();
    let (address, signer) = (mesh.address(0), &mesh.signer);
    mesh.ok(&format!("node init --node n0 --name n0 --listen {address} --trust {signer} --facts"));
    mesh.edit(0, "format = 1", "link_timeout = '20s'");
    mesh.link(0, 1, "");
    mesh.start_all();
    let ask = |words: &str| {
        let answers = mesh.ask(words);
        assert_eq!([&answers["n0"]["status"], &answers["n1"]["status"]], ["ok", "refused"]);
        assert!(answers["n1"]["message"].as_str().unwrap().starts_with("it does not grant fact"));
        answers["n0"]["output"].as_str().unwrap().to_owned()
    };
    let load = ask("load");
    assert_eq!(load.split_whitespace().filter(|word| word.parse::<f64>().is_ok()).count(), 3);
    let total =
        mesh.place.tool("awk", &["/^MemTotal/ { printf \"%d\", $2 / 1024 }", "/proc/meminfo"]);
    assert!(ask("memory").contains(&format!(" of {total} MiB used, swap ")));
    let version = mesh.place.tool("dpkg-query", &["-W", "-f", "${Version}", "bash"]);
    assert_eq!(
        ask("packages bash none-such"),
        format!("bash {version}\nnone-such is not installed\n")
    );
    let kind = mesh.place.tool("findmnt", &["-no", "FSTYPE", "/dev/shm"]);
    let (disks, kind) = (ask("disks"), kind.lines().last().unwrap());
    assert!(
        disks.lines().any(|line| line.starts_with("/dev/shm ") && line.ends_with(kind)),
        "{disks}"
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = format!("tcp {} mesh-", listener.local_addr().unwrap());
    // The kernel's table can skip a line while other sockets come and go.
    assert!((0..5).any(|_| ask("ports").contains(&own)));
}

#[test]
fn a_fact_reaches_only_code_that_both_its_token_and_the_node_allow_it() {
    let mut mesh = Mesh::new(1);
    mesh.place.write("note", "text");
    mesh.add(
        0,
        "read.note = '../note'
        facts.kernel = { file = '/proc/sys/kernel/ostype' }
        facts.cpus = { file = '/sys/devices/system/cpu/online' }
        facts.all = { list = 'processes' }
        facts.echo = { command = ['/bin/echo', '$HOME', 'a;b'] }
        facts.long = { command = ['/usr/bin/head', '-c', '3000000', '/dev/zero'] }
        facts.broken = { command = ['/bin/ls', '/no/such'] }
        facts.unasked = { command = ['/bin/echo'] }",
    );
    mesh.start_all();
    mesh.plain(
        1,
        r#"protected void message(skep.protocol.Session session, byte[] name) {
            node().fact(new String(name), fact -> session.send((!fact.isOk() ? fact.message()
                : fact.output().length > 1000_000 ? "" + fact.output().length
                : new String(fact.output(), 0, Math.min(60_000, fact.output().length))).getBytes()));
        }"#,
    );
    mesh.ok(
        "protocol sign plain.jar --key signer.key --fact kernel,cpus,all,echo,long,broken,absent",
    );
    mesh.ok("protocol inject plain.jar --node n0");
    let talk = mesh.talk(0, "plain", "");
    let cpus = std::fs::read_to_string("/sys/devices/system/cpu/online").unwrap();
    let answers = ["kernel", "cpus", "echo", "long"].map(|name| talk.ask(name));
    assert_eq!(answers, ["Linux\n", &cpus, "$HOME a;b\n", "3000000"]);
    assert!(talk.ask("all").starts_with("pid\tparent\tuid\tstate\tthreads\trss_kib\tname\n1\t0\t"));
    assert!(talk.ask("broken").ends_with("failed (exit status: 2); see the node's log"));
    assert!(mesh.place.read("n0.log").contains("[plain] /bin/ls: cannot"));
    for name in ["unasked", "absent"] {
        assert_eq!(talk.ask(name), format!("the fact {name} is not granted"));
    }
    assert_eq!(mesh.protocol(0, "plain").unwrap().withheld, ["fact absent"]);

    mesh.place.main(
        r#"System.out.println(java.util.Arrays.toString(new File(".").list()));
        String note = System.getProperty("skep.file.note");
        if (note != null) System.out.println(Files.readString(Path.of(note)));"#,
    );
    assert_eq!(mesh.ok(&format!("{ASK} Main.java")), "n0: []");
    assert_eq!(
        mesh.ok(&format!("{ASK} Main.java --fact echo --read note")),
        "n0: [echo]\nn0: text"
    );
    mesh.fails(
        &format!("{ASK} Main.java --fact broken"),
        1,
        "n0 failed: the fact broken: its command",
    );
}
