//! `skep node invite` and `skep node join`.

use std::fs::File;
use std::time::Duration;

use crate::harness::Mesh;
use crate::support::eventually;

#[test]
fn a_ticket_makes_one_link_at_both_ends_and_no_trust() {
    let mut mesh = Mesh::new(4);
    mesh.edit(2, &format!("[[signer]]\nkey = \"{}\"\n", mesh.signer), "");
    (0..2).for_each(|node| mesh.start(node));
    mesh.probe(1, "");
    let invite = || mesh.ok("node invite --node n0");
    let (first, second, before) = (invite(), invite(), mesh.place.read("n3/node.toml"));
    mesh.fails(&format!("node join --node n1 {first}"), 0, "joined n0\n");
    mesh.await_version(1, "probe", Some(1));
    assert_eq!(mesh.talk(0, "probe", "").ask("neighbours"), "[n1]");
    assert_eq!(mesh.place.read("n0.log").matches("started probe").count(), 1);
    mesh.fails(&format!("node join --node n1 {first}"), 1, "is a neighbour of this node already");

    // While another ticket is open, and when none is.
    mesh.fails(&format!("node join --node n3 {first}"), 1, "the ticket has been used");
    mesh.place.write("ticket", format!("{}\r\n{}\r\n", &second[..50], &second[50..]));
    let ticket = File::open(mesh.place.at("ticket")).unwrap();
    let joined = mesh.command("node join --node n2 -").stdin(ticket).output().unwrap();
    let said = String::from_utf8_lossy(&joined.stderr);
    assert!(joined.status.success() && said.contains("runs nothing until"), "{said}");
    mesh.fails(&format!("node join --node n3 {second}"), 1, "the ticket has been used");
    assert_eq!(mesh.place.read("n3/node.toml"), before);

    mesh.stop(0);
    [0, 2].into_iter().for_each(|node| mesh.start(node));
    mesh.await_refusal(2, "trusts no signer");
    eventually("both links outlast a restart", || {
        mesh.status(0).links.iter().map(|link| link.up).eq([true, true])
    });
}

#[test]
fn a_ticket_that_is_late_damaged_or_misused_changes_nothing() {
    let mut mesh = Mesh::new(4);
    (0..2).for_each(|node| mesh.start(node));
    let files = |mesh: &Mesh| [0, 1].map(|node| mesh.place.read(&format!("n{node}/node.toml")));
    let (before, brief) = (files(&mesh), mesh.ok("node invite --node n0 --expires 1s"));
    let ticket = mesh.ok("node invite --node n0 --border");
    std::thread::sleep(Duration::from_secs(1));
    mesh.fails(&format!("node join --node n1 {brief}"), 1, "has expired");
    mesh.fails(&format!("node join --node n1 {}", &ticket[..ticket.len() - 3]), 2, "cut short");
    mesh.fails(&format!("node join --node n0 {ticket}"), 2, "this node's own");
    mesh.fails("node invite --node n0 --expires 2d", 1, "from 1s to 24h");
    // Another node at the address is never shown the secret.
    let elsewhere = format!("node join --node n2 {ticket} --address {}", mesh.address(1));
    mesh.fails(&elsewhere, 1, "its key is not");
    mesh.edit(3, "name = \"n3\"", "name = \"n1\"");
    assert_eq!(files(&mesh), before);

    // An open ticket lets no caller in as a neighbour without it.
    let (key, address) = (&mesh.keys[0], mesh.address(0));
    mesh.add(2, &format!("[[neighbour]]\nname = 'a'\nkey = '{key}'\naddress = '{address}'"));
    mesh.start(2);
    let error = || mesh.status(2).links[0].error.clone().unwrap_or_default();
    eventually("it is turned away", || error().contains("this node's key is not"));
    assert!(mesh.status(0).links.is_empty() && mesh.status(2).links[0].connections == 0);

    // The owner's unfinished change is not taken on with the new neighbour.
    mesh.edit(0, "name = \"n0\"", "name = \"draft\"");
    mesh.ok(&format!("node join --node n1 {ticket}"));
    eventually("the link comes up", || mesh.status(0).links[0].up);
    assert!(mesh.status(0).links[0].border && !mesh.status(1).links[0].border);
    assert_eq!(mesh.status(0).name.as_str(), "n0");

    let ticket = mesh.ok("node invite --node n0");
    mesh.fails(&format!("node join --node n3 {ticket}"), 1, "it knows another node as n1");
    mesh.edit(3, "name = \"n1\"", "name = \"n3\"");
    mesh.ok(&format!("node join --node n3 {ticket}"));
}
