//! A node that reads its file again.

use crate::harness::{Mesh, PROBE};
use crate::support::{NOBODY, WARM, Way, eventually};

fn starts(mesh: &Mesh, protocol: &str) -> usize {
    mesh.place.read("n0.log").matches(&format!("started {protocol}")).count()
}

#[test]
fn links_come_and_go_while_the_others_and_the_protocols_stay() {
    let mut mesh = Mesh::linked(4, &[(0, 2), (0, 1)]);
    mesh.probe(1, "");
    let probe = mesh.talk(0, "probe", "");
    let table = format!(
        "[[neighbour]]\nname = 'n2'\nkey = '{}'\naddress = '{}'\n",
        mesh.keys[2],
        mesh.address(2)
    );
    mesh.edit(0, &table, "");
    mesh.link(0, 3, "");
    [0, 3].into_iter().for_each(|node| mesh.signal(node, "HUP"));
    mesh.await_version(3, "probe", Some(1));
    assert_eq!(probe.ask("neighbours"), "[n1, n3]");
    let error = || mesh.status(2).links[0].error.clone().unwrap_or_default();
    eventually("the old neighbour is turned away", || error().contains("this node's key is not"));
    // An order for a link that has just gone is no fault of the protocol's.
    assert_eq!(probe.ask("bypass 0"), "done");
    mesh.await_refusal(0, "the link to n2 is down");

    mesh.add(0, &format!("{table}bad ="));
    mesh.signal(0, "HUP");
    mesh.await_refusal(0, "the node goes on as it was");
    mesh.fails("node reload --node n0", 1, "node.toml:");
    mesh.edit(0, "bad =", "");
    mesh.ok("node reload --node n0");
    eventually("the old neighbour is back", || probe.ask("neighbours") == "[n1, n2, n3]");
    assert_eq!((mesh.status(0).links[0].connections, starts(&mesh, "probe")), (1, 1));

    mesh.stop(1);
    let (old, new) = (mesh.address(0), mesh.address(9));
    (0..2).for_each(|node| mesh.edit(node, &old, &new));
    mesh.edit(0, &format!("address = '{}'", mesh.address(1)), "");
    mesh.ok("node reload --node n0");
    mesh.start(1);
    eventually("it is found at its new address", || mesh.status(1).links[0].up);
}

#[test]
fn a_change_of_policy_holds_at_once_and_touches_only_those_that_it_is_about() {
    let mut mesh = Mesh::new(1);
    mesh.place.write("note", "text");
    mesh.add(0, &format!("read.note = '../note'\n[sessions]\nprobe = [{NOBODY}]"));
    mesh.start_all();
    mesh.probe(1, "--read note");
    mesh.ok(&format!("protocol inject {} --node n0", mesh.release(PROBE, "bystander", 1, "")));
    let (probe, bystander) = (mesh.talk(0, "probe", ""), mesh.talk(0, "bystander", ""));
    assert_eq!(probe.ask("read note"), "text");
    mesh.way = Way { unprivileged: true, ..WARM };
    let mut other = mesh.command("node session --node n0 probe --follow");
    let mut other = other.stdin(std::process::Stdio::null()).spawn().unwrap();
    mesh.way = WARM;
    eventually("the other user has a session", || mesh.protocol(0, "probe").unwrap().sessions == 2);

    mesh.edit(0, "read.note = '../note'", "");
    mesh.edit(0, &format!("probe = [{NOBODY}]"), "");
    mesh.ok("node reload --node n0");
    assert_eq!(probe.ask("read note"), "NoSuchElementException");
    eventually("that session is closed", || other.try_wait().unwrap().is_some());
    assert_eq!([starts(&mesh, "probe"), starts(&mesh, "bystander")], [2, 1]);

    mesh.edit(0, "[sessions]", "protocols = ['bystander']");
    mesh.ok("node reload --node n0");
    assert!(mesh.protocol(0, "probe").is_none());
    assert_eq!((bystander.ask("version").as_str(), starts(&mesh, "bystander")), ("1", 1));
}
