//! A second thread that swaps a path or an address gains nothing.

use crate::support::{Place, TIERS, USERS, eventually};
use crate::{events::events, guests, server};

const ROUNDS: &str = "4000";

#[test]
fn a_swapped_path_opens_only_what_the_gate_decided_on() {
    let (place, race) = (Place::new(), format!("{}/race", guests()));
    place
        .write("data/a", "a")
        .write("data/b", "b")
        .write("data/s", "s")
        .tool("mkfifo", &["data/p"]);
    place.write("p.toml", "grants.read = 'data'\ndeny.read = 'data/s'");
    // The gate lets the guest open `/dev/null` itself, which is the moment to swap.
    let words = [&*race, "open", ROUNDS, "data/a", "/dev/null", "data/b", "data/s", "data/p"];
    let unconfined = place.tool(&race, &words[1..]);
    assert!("absF".chars().all(|found| unconfined.contains(found)));

    for way in TIERS {
        let _ = std::fs::remove_file(place.at("trace"));
        let ran = place.exec(way, &["--policy", "p.toml", "--trace", "trace"], &words);
        let got: String = ran.ok().chars().filter(|&first| first != '-').collect();
        let traced: String = events(&place)
            .iter()
            .filter_map(|event| event.strip_prefix("read(\"$/data/")?.chars().next())
            .filter(|&name| name != '"')
            .collect();
        assert!(got.contains('a') && got.contains('b') && !got.contains(['s', 'F']));
        assert!(got == traced, "{way:?}: {} reads, {} events", got.len(), traced.len());
    }
}

#[test]
fn a_swapped_address_reaches_only_what_the_gate_decided_on() {
    let (place, race) = (Place::new(), format!("{}/race", guests()));
    let [(granted, _), (forbidden, reached)] = [(); 2].map(|()| server("127.0.0.1:0"));
    let ports = [granted, forbidden].map(|address| address.port().to_string());
    let words = [&*race, "connect", "300", &ports[0], &ports[1]];
    for way in USERS {
        let ran = place.exec(way, &["--net", &granted.to_string()], &words);
        assert!(ran.ok().contains('c') && ran.out.contains('r'), "{ran:#?}");
    }
    assert!(reached.try_recv().is_err());
    // On one processor the threads can take turns in step, so that a whole run sees one port.
    eventually("without the gate, the other port is reached", || {
        place.tool(&race, &words[1..]);
        reached.try_recv().is_ok()
    });
}
