//! `skep node status --fleet`, and upgrades that fail.

use crate::harness::Mesh;
use crate::support::eventually;

/// It spreads, and answers with its version. It does not start on the node `failing`.
fn release(mesh: &Mesh, version: u32, failing: &str) {
    let manifest = "main = 'P'\n[[capsule]]\nclass = 'P$Hello'\nmulticast = { timer = 10 }";
    let source = format!(
        r#"import skep.protocol.*;
        class P extends Protocol {{
            record Hello() implements Capsule<P> {{ public void arrive(P p, Arrival arrival) {{}} }}
            protected void start() {{
                node().multicast(new Hello());
                if (node().name().equals("{failing}")) throw new IllegalStateException("not here");
            }}
            protected void message(Session session, byte[] message) {{
                if (message.length == 0) System.exit(3);
                session.send(("" + node().version()).getBytes());
            }}
        }}"#
    );
    mesh.place.write("p/protocol.toml", format!("name = 'p'\nversion = {version}\n{manifest}"));
    mesh.place.write("p/P.java", source);
    mesh.ok("protocol pack p");
    mesh.ok("protocol sign p.jar --key signer.key");
}

#[test]
fn an_upgrade_that_does_not_start_leaves_the_old_version_and_the_fleet_shows_it() {
    let mut mesh = Mesh::linked(4, &[(0, 1), (1, 2), (2, 0), (2, 3)]);
    release(&mesh, 1, "");
    mesh.ok("protocol inject p.jar --node n0");
    (0..4).for_each(|node| mesh.await_version(node, "p", Some(1)));
    let [near, far] = [0, 3].map(|node| mesh.talk(node, "p", ""));

    release(&mesh, 2, "n0");
    let why = "runs on: it threw java.lang.IllegalStateException: not here";
    mesh.fails("protocol inject p.jar --node n0", 1, why);
    assert_eq!(near.ask("version"), "1");

    release(&mesh, 3, "n3");
    mesh.ok("protocol inject p.jar --node n0");
    (0..3).for_each(|node| mesh.await_version(node, "p", Some(3)));
    mesh.await_refusal(3, why);
    assert!((1..4).all(|node| mesh.status(node).downloader.jars_fetched == 2), "version 2 spread");
    assert_eq!([near.ask("version"), far.ask("version")], ["3", "1"]);
    near.say("");
    eventually("it restarts", || {
        mesh.protocol(0, "p").is_some_and(|p| p.restarts == 1 && p.running)
    });
    assert_eq!(near.ask("version"), "3", "the new cell answers");

    let fleet = mesh.ok("node status --node n1 --fleet");
    let [new, old] = [0, 3].map(|node| mesh.protocol(node, "p").unwrap().hash.to_string());
    let versions =
        format!("p: version 3 ({}) on 3 nodes; version 1 ({}) on n3", &new[..12], &old[..12]);
    assert!(fleet.ends_with(&format!("nodes: 4 reached, 0 not\n{versions}")), "{fleet}");
    assert!(fleet.contains("  p 3, running, restarts 1, last: it exited with code 3"), "{fleet}");
    assert!(fleet.split_once("\nn3: skep").unwrap().1.contains(why), "{fleet}");
    mesh.stop(3);
    mesh.start(3);
    assert_eq!(mesh.talk(3, "p", "").ask("version"), "1");
}

#[test]
fn a_survey_keeps_to_borders_and_owners_wishes_and_names_whom_it_misses() {
    // n2 is a border of n0, and n0 one of n3. n5 lies beyond n4, and that beyond n1.
    let mut mesh = Mesh::new(6);
    mesh.edit(1, "link_timeout", "share_status = false\nlink_timeout");
    [(0, 2), (3, 0)].iter().for_each(|&(a, b)| mesh.link(a, b, "border = true"));
    [(0, 1), (1, 4), (4, 5)].iter().for_each(|&(a, b)| mesh.link(a, b, ""));
    mesh.start_all();
    let survey = |mesh: &Mesh| {
        let text = mesh.ok("node status --node n0 --fleet");
        let lines = text.lines().filter(|line| line.starts_with('n') && !line.starts_with("nodes"));
        lines.map(|line| line.split(' ').take(3).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    let [n0, n4, n5] = [0, 4, 5].map(|node| format!("n{node}: skep {}", env!("CARGO_PKG_VERSION")));
    assert_eq!(survey(&mesh), [&n0, "n1: does not", &n4, &n5, "n3: not reached:"]);

    mesh.stop(4);
    mesh.stop(0);
    mesh.start(0);
    eventually("the links return", || mesh.status(0).links.iter().all(|link| link.up));
    let json = mesh.ok("node status --node n0 --fleet --json");
    let fleet: skep_mesh::Fleet = serde_json::from_str(&json).unwrap();
    let unreached = fleet.unreached.iter().map(|node| format!("{}: {}", node.name, node.reason));
    let expected = ["n4: its link to n1 is down", "n5: it lies beyond a node that was not reached"];
    assert_eq!(unreached.skip(1).collect::<Vec<_>>(), expected);

    let text = mesh.place.read("n1/node.toml");
    mesh.place.write("n1/node.toml", &text[..text.rfind("[[neighbour]]").unwrap()]);
    mesh.ok("node reload --node n1");
    assert_eq!(survey(&mesh), [&n0, "n1: does not", "n3: not reached:"]);
}
