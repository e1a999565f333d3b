//! Applications: from Rust, Java and a pipe.

use std::io::Write;
use std::process::Stdio;

use skep_mesh::Error;

use crate::harness::Mesh;
use crate::support::{NOBODY, WARM, Way, eventually, is_root, jdk};

#[test]
fn a_session_loses_no_message_across_an_upgrade() {
    let mesh = Mesh::linked(2, &[(0, 1)]);
    let probe = mesh.talk(1, "probe", "hello");
    mesh.probe(1, "");
    assert_eq!(probe.ask("version"), "1");
    std::thread::scope(|scope| {
        scope.spawn(|| mesh.probe(2, ""));
        loop {
            (0..50).for_each(|number| probe.say(&number.to_string()));
            (0..50).for_each(|number| assert_eq!(probe.hear(), number.to_string()));
            if probe.ask("version") == "2" {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    });
    assert_eq!(probe.ask("greeting"), "hello");
}

#[test]
fn a_pipe_and_a_java_application_have_sessions() {
    let mesh = Mesh::linked(1, &[]);
    mesh.probe(1, "");
    let pipe = |options: &str, input: &[u8]| {
        let mut command = mesh.command(&format!("node session --node n0 probe {options}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        (output.status.code().unwrap(), output.stdout)
    };
    assert_eq!(
        pipe("--count 3 --greeting hi", b"version\r\ngreeting\nlast"),
        (0, b"1\nhi\nlast\n".into())
    );
    assert_eq!(pipe("--count 1 --framed", b"\0\0\0\x03a\nb"), (0, b"\0\0\0\x03a\nb".into()));
    assert_eq!(pipe("--linger 10ms", b""), (0, Vec::new()));
    let largest = [vec![b'x'; 64 << 10], vec![b'\n']].concat();
    assert_eq!(pipe("--count 1", &largest), (0, largest.clone()));
    assert_eq!(pipe("--count 1", &[b"x", &largest[..]].concat()), (2, Vec::new()));

    mesh.ok("protocol library");
    mesh.place.main(
        r#"try (var session = skep.mesh.NodeSession.open(Path.of("n0"), "probe", "java".getBytes())) {
            session.send("greeting".getBytes());
            System.out.println(new String(session.receive()));
        }
        try { skep.mesh.NodeSession.open(Path.of("n0"), "no name", new byte[0]); }
        catch (IOException refused) { System.out.println(refused.getMessage()); }"#,
    );
    let said = mesh.place.tool(jdk(17).join("bin/java"), &["-cp", "skep-mesh.jar", "Main.java"]);
    assert!(said.starts_with("java\n\"no name\" is not a name"), "{said}");
}

#[test]
fn only_permitted_users_have_sessions_and_only_the_owner_has_more() {
    assert!(is_root(), "only root can be two users");
    let mut mesh = Mesh::new(2);
    mesh.add(0, &format!("[sessions]\nprobe = [{NOBODY}]\nother = ['daemon']"));
    mesh.start_all();
    let jar = mesh.probe(1, "");
    mesh.way = Way { unprivileged: true, ..WARM };
    mesh.ok("node session --node n0 probe --linger 1ms");
    mesh.fails("node session --node n0 other", 1, "may not open a session with other");
    mesh.fails("node session --node n1 probe", 1, "not listed under [sessions]");
    mesh.fails("node status --node n0", 1, "only the node's owner");
    mesh.fails(&format!("protocol inject {jar} --node n0"), 1, "only the node's owner");
}

#[test]
fn sessions_leave_room_for_the_owner_and_dropped_messages_are_counted() {
    let mesh = Mesh::linked(1, &[]);
    let open = || mesh.client(0).session(&"absent".parse().unwrap(), b"");
    let sessions: Vec<_> = (0..256).map(|_| open().unwrap()).collect();
    assert!(open().unwrap_err().to_string().contains("too many sessions"));
    mesh.probe(1, "");
    sessions[0].send(b"lost").unwrap();
    drop(sessions);
    mesh.await_refusal(0, "which are dropped");
}

#[test]
fn an_application_that_falls_behind_is_told_what_it_lost() {
    const SENT: u32 = 4000;
    let mesh = Mesh::linked(1, &[]);
    mesh.plain(
        1,
        &format!(
            "protected void opened(skep.protocol.Session session) {{
                for (int i = 0; i < {SENT}; i++) session.send(java.nio.ByteBuffer.allocate(1024).putInt(i).array());
            }}"
        ),
    );
    mesh.ok("protocol inject plain.jar --node n0");
    let session = mesh.client(0).session(&"plain".parse().unwrap(), b"").unwrap();
    mesh.await_refusal(0, "the queue to a session is full");
    let (mut next, mut lost) = (0, 0);
    while next < SENT {
        match session.receive() {
            Ok(message) => {
                assert_eq!(message.unwrap()[..4], next.to_be_bytes());
                next += 1;
            }
            Err(Error::Lost(count)) => (next, lost) = (next + count, lost + count),
            Err(error) => panic!("{error}"),
        }
    }
    assert!(next == SENT && lost > 0, "{next} {lost}");

    let dropped = || mesh.protocol(0, "plain").unwrap().usage.refused;
    let (before, words) =
        (dropped(), format!("node session --node n0 plain --framed --count {SENT}"));
    let mut pipe = mesh.command(&words);
    let pipe =
        pipe.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the pipe falls behind", || dropped() > before);
    let output = pipe.wait_with_output().unwrap();
    let lacks = format!("the output lacks {} messages", SENT - output.stdout.len() as u32 / 1028);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(&lacks), "{said}");

    mesh.ok("protocol library");
    mesh.place.main(&format!(
        r#"try (var session = skep.mesh.NodeSession.open(Path.of("n0"), "plain", new byte[0])) {{
            System.in.read();
            int next = 0, lost = 0;
            while (next < {SENT}) {{
                try {{ if (java.nio.ByteBuffer.wrap(session.receive()).getInt() != next++) return; }}
                catch (skep.mesh.NodeSession.LostMessagesException loss) {{ next += loss.count(); lost++; }}
            }}
            System.out.print(next + " " + (lost > 0));
        }}"#
    ));
    let (before, mut java) = (dropped(), std::process::Command::new(jdk(17).join("bin/java")));
    java.args(["-cp", "skep-mesh.jar", "Main.java"]).current_dir(mesh.place.path());
    let java = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    eventually("the application falls behind", || dropped() > before);
    assert_eq!(java.wait_with_output().unwrap().stdout, format!("{SENT} true").as_bytes());
}
