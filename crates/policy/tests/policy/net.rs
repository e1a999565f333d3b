use skep_policy::net::NetDecision::{Denied, Granted, NotGranted};
use skep_policy::net::{Listen, NetDecision, NetGrant, Reach};

fn reach(grants: &[&str], deny: &[&str]) -> Reach {
    let parse = |entries: &[&str]| entries.iter().map(|entry| entry.parse().unwrap()).collect();
    Reach { grants: parse(grants), deny: parse(deny) }
}

fn connect(reach: &Reach, name: Option<&str>, peer: &str) -> NetDecision {
    reach.connect(name, peer.parse().unwrap())
}

#[test]
fn grants_are_written_back_in_one_spelling() {
    for (typed, shown) in [
        ("Example.COM.", "example.com"),
        (" *.example.com:443 ", "*.example.com:443"),
        ("LOCALHOST:8000-8999", "localhost:8000-8999"),
        ("10.1.2.3/8:*", "10.0.0.0/8"),
        ("::1", "::1"),
        ("[fd00::/8]:80", "[fd00::/8]:80"),
        ("[::ffff:10.0.0.1]:80", "10.0.0.1:80"),
        ("*:443", "*:443"),
    ] {
        assert_eq!(typed.parse::<NetGrant>().unwrap().to_string(), shown);
    }
    for (typed, address) in
        [("80", "127.0.0.1:80"), ("0.0.0.0:80", "0.0.0.0:80"), ("[::1]:80", "[::1]:80")]
    {
        let listen: Listen = typed.parse().unwrap();
        assert_eq!((listen.0.to_string(), listen.to_string()), (address.into(), typed.into()));
    }
}

#[test]
fn bad_grants_name_their_fault() {
    for (typed, fault) in [
        ("https://example.com", "URL"),
        ("example.com:0", "port"),
        ("example.com:90-80", "port"),
        ("example.com:https", "port"),
        ("bücher.example", "xn--"),
        ("a.*.com", "not a host"),
        ("2130706433", "not a host"),
        ("0x7f.0x1", "not a host"),
        ("", "not a host"),
    ] {
        let error = typed.parse::<NetGrant>().unwrap_err().to_string();
        assert!(error.contains(fault), "{typed}: {error}");
    }
    assert!("0".parse::<Listen>().is_err() && "example.com:80".parse::<Listen>().is_err());
}

#[test]
fn only_granted_names_are_looked_up() {
    let reach = reach(&["*.example.com:443", "db.test", "10.0.0.0/8"], &["bad.example.com"]);
    assert_eq!(reach.resolve("a.b.example.com"), Granted);
    assert_eq!(reach.resolve("db.test"), Granted);
    assert_eq!(reach.resolve("bad.example.com"), Denied);
    for name in ["example.com", "notexample.com", "x.db.test"] {
        assert_eq!(reach.resolve(name), NotGranted, "{name}");
    }
}

#[test]
fn a_wildcard_reaches_no_inner_address() {
    let wide = reach(&["*", "*.example.com", "0.0.0.0/0", "::/0"], &[]);
    let name = Some("a.example.com");
    for peer in [
        "127.0.0.1:80",
        "0.0.0.0:80",
        "10.1.1.1:80",
        "172.31.0.1:80",
        "192.168.0.1:80",
        "169.254.0.7:80",
        "100.64.0.1:80",
        "[::1]:80",
        "[::]:80",
        "[fe80::1]:80",
        "[fd00::1]:80",
        "[::ffff:10.0.0.1]:80",
        "[64:ff9b::a00:1]:80",
    ] {
        assert_eq!(connect(&wide, name, peer), NotGranted, "{peer}");
        assert_eq!(connect(&reach(&["a.example.com"], &[]), name, peer), Granted, "{peer}");
    }
    for peer in ["203.0.113.5:80", "[2001:db8::1]:80", "[64:ff9b::cb00:7105]:80"] {
        assert_eq!(connect(&wide, name, peer), Granted, "{peer}");
    }
    let named = reach(&["*.example.com", "10.0.0.0/8:80"], &[]);
    assert_eq!(connect(&named, name, "10.1.1.1:80"), Granted);
    assert_eq!(connect(&named, name, "10.1.1.1:81"), NotGranted);
}

#[test]
fn deny_entries_win() {
    let reach = reach(&["db.test", "localhost"], &["10.0.0.0/8", "localhost:22"]);
    assert_eq!(connect(&reach, Some("db.test"), "10.0.0.1:5432"), Denied);
    assert_eq!(connect(&reach, None, "[::1]:22"), Denied);
    assert_eq!(connect(&reach, None, "[::ffff:127.0.0.1]:23"), Granted);
}
