//! From `skep protocol new` to a running protocol, and an author's mistakes.

use crate::harness::Mesh;
use crate::support::{WARM, Way};

#[test]
fn a_new_protocol_works_as_it_is_written_on_every_jdk_and_for_an_ordinary_user() {
    let mut mesh = Mesh::new(3);
    [(0, 1), (1, 2)].into_iter().for_each(|(a, b)| mesh.link(a, b, ""));
    mesh.place.tool("chown", &["-R", "65534:65534", "n2"]);
    let ways =
        [Way { jdk: 21, ..WARM }, Way { jdk: 25, ..WARM }, Way { unprivileged: true, ..WARM }];
    for (node, way) in ways.into_iter().enumerate() {
        mesh.way = way;
        mesh.start(node);
    }
    mesh.way = WARM;
    crate::support::eventually("the links come up", || {
        mesh.status(1).links.iter().all(|link| link.up)
    });
    mesh.ok("protocol new census");
    mesh.fails("protocol new census", 2, "exists");
    assert_eq!(mesh.ok("protocol pack census"), mesh.ok("protocol pack census --out again.jar"));
    mesh.ok("protocol sign census.jar --key signer.key");
    mesh.ok("protocol inject census.jar --node n0");
    let census = mesh.talk(0, "census", "");
    assert_eq!([census.ask("who"), census.hear(), census.hear()], ["n0", "n1", "n2"]);
}

#[test]
fn mistakes_are_explained_and_leave_the_running_version_alone() {
    let mesh = Mesh::linked(1, &[]);
    mesh.probe(1, "");
    let head = "name = 'probe'\nversion = 2\nmain = 'P'\n";
    let source = "public class P extends skep.protocol.Protocol { P() { throw new IllegalStateException(\"no\"); } }";
    let listed = "[[capsule]]\nclass = 'C'";
    let capsule = |components: &str, owner: &str, more: &str| {
        format!(
            "{source} class Q extends skep.protocol.Protocol {{}}
            record C({components}) implements skep.protocol.Capsule<{owner}> {{ {more}
                public void arrive({owner} protocol, skep.protocol.Arrival arrival) {{}} }}"
        )
    };
    for (manifest, source, message) in [
        (
            "[[capsule]]\nclass = 'C'\nforwrad = {}",
            source,
            "protocol.toml:6: unknown field `forwrad`",
        ),
        ("companions = ['.']", source, "name each other"),
        ("companions = ['pathfindr']", source, "neither \"pathfinder\" nor a folder"),
        ("[[capsule]]\nclass = 'P.C'", source, "there is no class P.C"),
        ("", "class P {}", "P must extend Protocol"),
        ("", "class P extends skep.protocol.Protocol { P(int a) {} }", "without parameters"),
        (listed, &format!("{source} class C {{}}"), "C must be a record that implements Capsule"),
        (listed, &capsule("Object a", "P", ""), "a capsule cannot carry"),
        (listed, &capsule("", "Q", ""), "C is a capsule of Q, but is listed for P"),
        (listed, &capsule("", "P", "static int a = 1 / 0;"), "C cannot be loaded: java.lang.Arith"),
        ("", "class P {\nint x = \"\"; }", "P.java:2: error"),
    ] {
        mesh.place.write("p/protocol.toml", format!("{head}{manifest}")).write("p/P.java", source);
        mesh.fails("protocol pack p", 2, message);
    }
    mesh.place.write("p/P.java", source);
    mesh.ok("protocol pack p");
    mesh.fails("protocol sign p/P.java --key signer.key", 2, "not a protocol's jar");
    mesh.fails("protocol sign probe.jar --key none.key", 2, "skep protocol key");
    mesh.ok("protocol sign probe.jar --key signer.key");
    mesh.fails(
        "protocol inject probe.jar --node n0",
        1,
        "threw java.lang.IllegalStateException: no",
    );
    assert!(mesh.place.read("n0.log").contains("at P.<init>"));
    // Resources are packed as they are, and nothing uses this one.
    mesh.place.write("p/resources/Unused.class", b"\xca\xfe\xba\xbe");
    mesh.fails("protocol pack p", 2, "no node could load it");
    let add = "import zipfile\nwith zipfile.ZipFile('probe.jar', 'a') as jar: jar.write('p/resources/Unused.class', 'Unused.class')";
    mesh.place.tool("python3", &["-c", add]);
    mesh.ok("protocol sign probe.jar --key signer.key");
    mesh.fails("protocol inject probe.jar --node n0", 1, "admission refused it");
    assert_eq!(mesh.talk(0, "probe", "").ask("version"), "1");
}

#[test]
fn what_cannot_start_is_said_at_signing_or_injecting() {
    let mesh = Mesh::linked(1, &[]);
    mesh.plain(1, "protected void start() { throw new IllegalStateException(); }");
    mesh.fails("protocol inject plain.jar --node n0", 1, "is installed, but does not start");
    for (option, message) in [
        ("--memory 47M", "at least 48M"),
        ("--bandwidth 0", "above 0"),
        ("--expires 0s", "a second"),
    ] {
        mesh.fails(&format!("protocol sign plain.jar --key signer.key {option}"), 2, message);
    }
    mesh.plain(2, "");
    mesh.ok("protocol sign plain.jar --key signer.key --memory 48M");
    mesh.ok("protocol inject plain.jar --node n0");
}
