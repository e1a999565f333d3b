//! What the agent runs, and for how long.

use crate::harness::{Mesh, PROBE};
use crate::support::eventually;

#[test]
fn only_the_jar_that_a_trusted_signer_signed_is_run() {
    let mesh = Mesh::linked(1, &[]);
    let [first, second] = [1, 2].map(|version| mesh.release(PROBE, "probe", version, ""));
    mesh.ok("protocol key other.key");
    mesh.ok(&format!("protocol sign {first} --key other.key --out other.token"));
    mesh.place.write("junk.token", "junk");
    let inject = |token: &str| format!("protocol inject {first} --node n0 --token {token}");
    mesh.fails(&inject("other.token"), 1, "not from a signer that this node trusts");
    mesh.fails(&inject("probe-2.token"), 1, "not the one that the token was signed for");
    mesh.fails(&inject("junk.token"), 1, "damaged");
    assert!(mesh.status(0).protocols.is_empty());
    mesh.ok(&inject("probe-1.token"));
    mesh.fails(
        &format!("protocol revoke {first} --key other.key --node n0"),
        1,
        "not from a signer",
    );
    mesh.ok(&format!("protocol inject {second} --node n0"));
    mesh.fails(&inject("probe-1.token"), 1, "older than version 2");
}

#[test]
fn a_node_fetches_no_code_that_its_policy_refuses() {
    let mut mesh = Mesh::new(6);
    let signer = format!("[[signer]]\nkey = \"{}\"\n", mesh.signer);
    mesh.edit(1, &signer, "");
    mesh.add(2, "protocols = ['another']");
    mesh.edit(3, "link_timeout", "store = '1K'\nlink_timeout");
    mesh.edit(4, "link_timeout", "protocols = 0\nlink_timeout");
    (1..6).for_each(|node| mesh.link(0, node, ""));
    mesh.start_all();
    mesh.probe(1, "");
    for (node, reason) in
        (1..).zip(["trusts no signer", "does not take probe", "no room", "at most 0"])
    {
        mesh.await_refusal(node, reason);
        let status = mesh.status(node);
        assert!(status.protocols.is_empty() && status.downloader.jars_fetched == 0, "{status}");
    }
    mesh.await_version(5, "probe", Some(1));
    assert_eq!(mesh.status(0).downloader.jars_served, 1);
}

#[test]
fn a_revocation_spreads_reaches_a_node_that_was_down_and_survives_a_restart() {
    let mut mesh = Mesh::linked(3, &[(0, 1), (1, 2)]);
    let jar = mesh.probe(1, "");
    mesh.await_version(2, "probe", Some(1));
    mesh.stop(2);
    mesh.stop(1);
    mesh.start(2);
    assert_eq!(mesh.talk(2, "probe", "").ask("version"), "1", "it is back, with no neighbour");
    mesh.stop(2);
    mesh.start(1);
    mesh.ok(&format!("protocol revoke {jar} --key signer.key --node n0"));
    mesh.await_version(1, "probe", None);
    mesh.kill(0);
    mesh.start(2);
    mesh.await_version(2, "probe", None);
    (1..3).for_each(|node| mesh.stop(node));
    mesh.ok(&format!("protocol sign {jar} --key signer.key"));
    for node in 0..3 {
        mesh.start(node);
        mesh.fails(&format!("protocol inject {jar} --node n{node}"), 1, "revoked");
        mesh.stop(node);
        assert_eq!(mesh.place.tool("ls", &[&format!("n{node}/store")]), "state.json\n");
    }
}

#[test]
fn a_later_token_replaces_an_earlier_one_everywhere_and_its_expiry_ends_the_protocol() {
    let mesh = Mesh::linked(2, &[(0, 1)]);
    let idle_threads = mesh.threads(1);
    let jar = mesh.probe(1, "");
    mesh.await_version(1, "probe", Some(1));
    mesh.place.tool("cp", &["probe-1.token", "long.token"]);
    mesh.probe(1, "--expires 15s");
    (0..2).for_each(|node| mesh.await_version(node, "probe", None));
    assert_eq!(mesh.status(1).downloader.jars_fetched, 1);
    eventually("its threads are gone", || mesh.threads(1) <= idle_threads);
    mesh.fails(&format!("protocol inject {jar} --node n0"), 1, "expired");
    mesh.fails(&format!("protocol inject {jar} --node n0 --token long.token"), 1, "signed again");
}

#[test]
fn a_renewal_spreads_without_a_capsule_to_those_that_run_the_jar() {
    let mut mesh = Mesh::linked(4, &[(0, 1), (1, 2), (2, 3)]);
    mesh.plain(1, "");
    let inject = |mesh: &Mesh, node| mesh.ok(&format!("protocol inject plain.jar --node n{node}"));
    (0..3).for_each(|node| drop(inject(&mesh, node)));
    mesh.stop(2);
    mesh.ok("protocol sign plain.jar --key signer.key --cpu 7%");
    inject(&mesh, 0);
    let is_renewed = |mesh: &Mesh, node| mesh.protocol(node, "plain").unwrap().limits.cpu == 7;
    eventually("the neighbour has it", || is_renewed(&mesh, 1));
    mesh.start(2);
    eventually("a node that was down has it", || is_renewed(&mesh, 2));
    assert_eq!(mesh.status(3).downloader.tokens_fetched, 0);
}

#[test]
fn a_protocol_whose_first_cell_fails_after_a_restart_is_kept() {
    let mut mesh = Mesh::new(1);
    let shared = mesh.place.at("shared");
    mesh.place.write("shared/needed", "");
    mesh.add(0, &format!("read = {{ shared = {shared:?} }}"));
    mesh.start_all();
    let needed = mesh.place.at("shared/needed");
    mesh.plain(
        1,
        &format!("P() throws Exception {{ new java.io.FileReader({needed:?}).close(); }}"),
    );
    mesh.ok("protocol sign plain.jar --key signer.key --read shared");
    mesh.ok("protocol inject plain.jar --node n0");
    mesh.stop(0);
    std::fs::remove_file(needed).unwrap();
    mesh.start(0);
    assert!(mesh.protocol(0, "plain").unwrap().last_failure.is_some());
    mesh.place.write("shared/needed", "");
    mesh.stop(0);
    mesh.start(0);
    assert_eq!(mesh.protocol(0, "plain").unwrap().last_failure, None);
}

#[test]
fn one_signer_cannot_replace_or_revoke_the_protocol_of_another() {
    let mut mesh = Mesh::new(1);
    mesh.add(0, &format!("[[signer]]\nkey = '{}'", mesh.ok("protocol key other.key")));
    mesh.start_all();
    let (first, second) = (mesh.probe(1, ""), mesh.release(PROBE, "probe", 2, ""));
    mesh.ok(&format!("protocol sign {second} --key other.key"));
    mesh.fails(&format!("protocol inject {second} --node n0"), 1, "another signer's protocol");
    mesh.fails(&format!("protocol revoke {first} --key other.key --node n0"), 1, "runs on");
    let unused = format!("protocol revoke {} --key signer.key --node n0", "0".repeat(64));
    mesh.fails(&unused, 0, "was not running");
    let hash = mesh.protocol(0, "probe").unwrap().hash;
    mesh.ok(&format!("protocol revoke {hash} --key signer.key --node n0"));
    mesh.ok(&format!("protocol inject {second} --node n0"));
}

#[test]
fn a_token_for_one_run_is_spent_by_it_even_across_a_restart() {
    let mut mesh = Mesh::linked(1, &[]);
    mesh.plain(1, "protected void opened(skep.protocol.Session session) { System.exit(7); }");
    mesh.ok("protocol sign plain.jar --key signer.key --once");
    mesh.ok("protocol inject plain.jar --node n0");
    let talk = mesh.talk(0, "plain", "");
    mesh.await_version(0, "plain", None);
    drop(talk);
    mesh.fails(
        "protocol inject plain.jar --node n0",
        1,
        "has run here and ended: it exited with code 7",
    );
    mesh.stop(0);
    mesh.start(0);
    mesh.fails("protocol inject plain.jar --node n0", 1, "has run here and ended");
    mesh.ok("protocol sign plain.jar --key signer.key --once");
    mesh.ok("protocol inject plain.jar --node n0");
}
