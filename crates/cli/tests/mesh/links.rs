//! Links: keys pinned both ways, and return after a loss.

use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use crate::harness::Mesh;
use crate::support::eventually;

#[test]
fn each_end_must_have_the_key_that_the_other_expects() {
    for (wrong, seen_by_caller) in [(0, "its key is not"), (1, "this node's key is not")] {
        let mut mesh = Mesh::new(3);
        mesh.link(0, 1, "");
        mesh.edit(1, &format!("address = '{}'", mesh.address(0)), "");
        let [right, other] = [1 - wrong, 2].map(|node| format!("key = '{}'", mesh.keys[node]));
        mesh.edit(wrong, &right, &other);
        [1, 0].into_iter().for_each(|node| mesh.start(node));
        let error = || mesh.status(0).links[0].error.clone().unwrap_or_default();
        eventually(seen_by_caller, || error().contains(seen_by_caller));
        assert_eq!([0, 1].map(|node| mesh.status(node).links[0].connections), [0, 0]);

        mesh.stop(wrong);
        mesh.edit(wrong, &other, &right);
        mesh.start(wrong);
        eventually("the link comes up", || (0..2).all(|node| mesh.status(node).links[0].up));
    }
}

#[test]
fn a_link_to_a_node_that_was_killed_comes_back_and_carries_capsules() {
    let mut mesh = Mesh::new(2);
    mesh.link(0, 1, "");
    mesh.edit(0, "\"20s\"", "\"2s\"");
    mesh.start_all();
    mesh.kill(1);
    eventually("the loss is noticed", || !mesh.status(0).links[0].up);
    assert!(mesh.ok("node status --node n0").contains("down"));
    mesh.probe(1, "");
    mesh.start(1);
    mesh.await_version(1, "probe", Some(1));
    mesh.fails("node run --node n1", 2, "running already");
}

#[test]
fn a_node_that_restarted_resets_the_link_long_before_it_times_out() {
    let mut mesh = Mesh::new(2);
    mesh.link(0, 1, "");
    mesh.edit(1, &format!("address = '{}'", mesh.address(0)), "");
    (0..2).for_each(|node| mesh.edit(node, "\"20s\"", "\"1h\""));
    mesh.start_all();
    mesh.kill(1);
    mesh.start(1);
    mesh.probe(1, "");
    mesh.await_version(1, "probe", Some(1));
    assert!(mesh.place.read("n0.log").contains("it has restarted"));
}

#[test]
fn a_wrong_configuration_is_explained() {
    let mesh = Mesh::new(2);
    let clean = mesh.place.read("n0/node.toml");
    let neighbour = format!("[[neighbour]]\nname = 'a'\nkey = '{}'\n", mesh.keys[1]);
    let line = format!("node.toml:{}: ", clean.lines().count() + 1);
    mesh.place.write("n0/inside", "");
    std::os::unix::net::UnixListener::bind(mesh.place.at("socket")).unwrap();
    for (text, message) in [
        ("raed = {}", format!("{line}unknown field `raed`")),
        ("limits = { cpu = 5 }", format!("{line}\"5\" is not a share")),
        ("borders\u{a0}= []", "no-break space".into()),
        ("limits = { memory = '32M' }", "at least 48M".into()),
        ("borders = ['nobody']", "is not a neighbour".into()),
        ("keys = { k = 'node.key' }", "no protocol may use".into()),
        ("read = { r = 'inside' }", "no protocol can see".into()),
        ("read = { load = '/proc/loadavg' }", "facts.load = { file = \"/proc/loadavg\" }".into()),
        ("write = { w = '/dev/null' }", "a cell has its own /dev".into()),
        ("read = { r = '../socket' }", "neither a file nor a folder".into()),
        ("facts.f = { file = '/proc/none' }", format!("{line}cannot read \"/proc/none\"")),
        ("facts.f = { file = '/proc/sys' }", "a single file".into()),
        ("facts.f = { file = '/etc/passwd' }", "not in /proc or /sys".into()),
        ("facts.f = { file = '/proc/self/cwd/n0/node.key' }", "not in /proc or /sys".into()),
        ("facts.f = { file = '/proc/self/environ' }", "the node's own process".into()),
        ("facts.f = { list = 'users' }", "unknown variant `users`".into()),
        ("facts.f = { command = ['uname'] }", "full path".into()),
        ("facts.f = { command = ['/etc/passwd'] }", "cannot run".into()),
        ("facts.f = '/proc/loadavg'", "a fact such as".into()),
        ("facts.f = {}", "one of file, list and command".into()),
        ("[sessions]\np = ['no-such-user']", "there is no user".into()),
        (&format!("{neighbour}address = 'host'"), "is not an address".into()),
        (&neighbour.repeat(2), "of an earlier one".into()),
    ] {
        mesh.place.write("n0/node.toml", format!("\u{feff}{clean}{text}").replace('\n', "\r\n"));
        mesh.fails("node run --node n0", 2, &message);
    }
    mesh.fails("node init --node n0 --name again", 2, "already");
    mesh.fails("node status --node n1", 1, "skep node run");
    mesh.place.write("n1/store/state.json", "{");
    mesh.fails("node run --node n1", 2, "state.json");
    mesh.place.chmod("n1/node.key", 0o644);
    mesh.fails("node run --node n1", 2, "chmod 600");
}

#[test]
fn a_call_that_gets_through_late_leaves_the_link_and_its_capsules_alone() {
    let mut mesh = Mesh::new(2);
    mesh.link(0, 1, "");
    // Which end has the lower key matters, so each has its turn.
    for (late, other) in [(0, 1), (1, 0)] {
        let relay = UdpSocket::bind("127.0.0.1:0").unwrap();
        let detour = relay.local_addr().unwrap().to_string();
        mesh.edit(late, &mesh.address(other), &detour);
        [late, other].into_iter().for_each(|node| mesh.start(node));
        eventually("the other's call is the link", || (0..2).all(|at| mesh.status(at).links[0].up));

        let ends = [late, other].map(|node| mesh.address(node).parse::<SocketAddr>().unwrap());
        let (mut packet, mut is_answered) = ([0; 2048], false);
        relay.set_read_timeout(Some(Duration::from_millis(500))).unwrap();
        eventually("the late call has run its course", || match relay.recv_from(&mut packet) {
            Ok((length, from)) => {
                is_answered |= from == ends[1];
                relay.send_to(&packet[..length], ends[usize::from(from != ends[1])]).unwrap();
                false
            }
            Err(_) => is_answered,
        });
        for node in 0..2 {
            let link = &mesh.status(node).links[0];
            assert!(link.up && link.connections == 1, "n{node}: {link:?}");
        }
        (0..2).for_each(|node| mesh.stop(node));
        mesh.edit(late, &detour, &mesh.address(other));
    }
}
