//! Each refusal is told once, with the option that would allow it.

use crate::support::{BOTH_TIERS, COLD, JDKS, Place, TIERS, WARM};
use crate::{act, denials, lines};

#[test]
fn each_kind_of_refusal_names_the_option_that_allows_it() {
    let (port, _) = crate::server("127.0.0.1:0");
    let library = "/usr/lib/x86_64-linux-gnu/libanl.so.1".replace("x86_64", std::env::consts::ARCH);
    for way in TIERS {
        let place = Place::new();
        place.write("data/a.txt", "text").folder("out").folder("old").write("old/x", "");
        let acts = format!(
            "read data/a.txt read data/a.txt write {} delete old/x exec true load {library} call {port}",
            place.at("out/new")
        );
        let ran = act(&place, way, &["--read", "old"], &acts);
        assert!(lines(&ran).iter().all(|line| line.starts_with('!')), "{ran:#?}");
        assert_eq!(
            denials(&place, &ran),
            [
                "read $/data/a.txt [--read $/data/a.txt]",
                "write $/out/new [--write $/out]",
                "delete $/old/x [--write $/old]",
                "exec /usr/bin/true [--exec /usr/bin/true]",
                &format!("load {library} [--native {library}]"),
                &format!("connect localhost:{0} [--net localhost:{0}]", port.port()),
            ]
        );
        assert_eq!(ran.report["denials"][0]["count"], 2);
        let told = format!(
            "skep: denied: read {0}\n      allow it with --read {0}\n",
            place.at("data/a.txt")
        );
        assert_eq!(ran.err.matches(&told).count(), 1, "{ran:#?}");

        if way.contained {
            continue;
        }
        let suggested = ran.report["denials"].as_array().unwrap().iter();
        let suggested: Vec<_> =
            suggested.flat_map(|denial| denial["grant"].as_str().unwrap().split(' ')).collect();
        let ran = act(&place, way, &suggested, &acts);
        assert_eq!(
            (lines(&ran), &*ran.err),
            (vec!["text", "text", "ok", "ok", "", "ok", "pong"], "")
        );
    }
}

#[test]
fn the_jvms_probes_and_missing_files_are_silent() {
    for way in JDKS {
        let ran = act(
            &Place::new(),
            way,
            &[],
            "read nothing read /no/such exists /tmp/no-such write /no/such/x exec no-such write mine loop localhost loop ::1",
        );
        assert_eq!(lines(&ran)[5..], ["ok", "true", "true"]);
        assert!(
            !ran.err.contains("denied") && ran.report["denials"] == serde_json::json!([]),
            "{ran:#?}"
        );
    }
}

#[test]
fn what_a_manifest_names_is_denied_once_and_by_its_path_on_the_host() {
    let (place, elsewhere) = (Place::new(), Place::new());
    elsewhere.write("x.jar", "");
    place.write("manifest", format!("Main-Class: Act\nClass-Path: {}\n", elsewhere.at("x.jar")));
    place.tool(
        crate::support::jdk(17).join("bin/jar"),
        &["cfm", "app.jar", "manifest", "-C", crate::guests(), "Act.class"],
    );
    place.write(
        "Find.java",
        "class Find { public static void main(String[] a) { Find.class.getResource(\"none\"); } }",
    );
    let ran = place.run(WARM, &["--class-path", "app.jar"], &["Find.java"]);
    let grant = format!("--read {}", elsewhere.at("x.jar"));
    let denials = ran.says(&grant).report["denials"].as_array().unwrap();
    assert_eq!(denials.iter().map(|denial| &denial["grant"]).collect::<Vec<_>>(), [&grant]);
}

#[test]
fn the_guest_cannot_tell_a_refused_file_from_a_missing_one() {
    let place = Place::new();
    place.write("secret", "text");
    let errors = |name: &str| {
        place
            .exec(WARM, &[], &["sh", "-c", &format!("exec 2>&1; read x < {}", place.at(name))])
            .out
            .replace(name, "")
    };
    assert_eq!(errors("secret"), errors("absent"));
}

#[test]
fn the_steps_towards_one_refusal_are_told_as_one() {
    let (place, other) = (Place::new(), Place::new());
    other.folder("a").write("file", "");
    let (folder, file) = (other.at("a/b/c"), other.at("file"));
    let ran = act(&place, WARM, &[], &format!("exists {file} write {file}"));
    assert_eq!(denials(&other, &ran), ["write $/file [--write $/file]"]);
    let ran =
        act(&place, WARM, &["--read", other.path().to_str().unwrap()], &format!("mkdirs {folder}"));
    assert_eq!(denials(&other, &ran), ["write $/a/b [--write $/a]"]);
}

#[test]
fn a_link_out_of_a_grant_is_explained_by_its_target() {
    let place = Place::new();
    place.write("secret", "text").folder("data").tool("ln", &["-s", "../secret", "data/link"]);
    for way in BOTH_TIERS {
        let ran = act(&place, way, &["--read", "data"], "read data/link");
        assert_eq!(denials(&place, &ran), ["read $/secret [--read $/secret]"]);
    }
}

#[test]
fn a_library_that_the_guest_wrote_is_explained_by_its_directory() {
    let place = Place::new();
    place.write("empty.c", "").tool("cc", &["-shared", "-o", "lib.so", "empty.c"]);
    let load = |grants: &[&str]| {
        act(&place, WARM, &[&["--copy-in", "lib.so"], grants].concat(), "load /skep/work/lib.so")
    };
    assert_eq!(denials(&place, &load(&[])), ["load /skep/work/lib.so [--native /skep/work]"]);
    assert_eq!(load(&["--native", "/skep/work"]).ok(), "ok\n");
}

#[test]
fn paths_that_the_guest_chose_stay_text() {
    let place = Place::new();
    place.write("a:/etc", "").write("it's $(x)", "").write("\x1b[2J\nskep fake", "");
    let ran = place.exec(COLD, &[], &["cat", "a:/etc", "it's $(x)", "\x1b[2J\nskep fake"]);
    assert_eq!(
        denials(&place, &ran),
        [
            "read $/a:/etc []",
            r"read $/it's $(x) [--read '$/it'\''s $(x)']",
            r"read $/\u{1b}[2J\nskep fake [--read $'$/\033\1332J\012skep\040fake']",
        ]
    );
    assert!(!ran.err.contains('\x1b') && !ran.err.contains("\nskep fake"), "{ran:#?}");
}

#[test]
fn denials_are_capped_and_missing_files_do_not_use_up_the_cap() {
    let place = Place::new();
    // No grant is proposed for these names, so they are not told as their folder.
    (0..150).for_each(|number| _ = place.write(&format!("f:{number}"), ""));
    let script = "i=0; while [ $i -lt 9000 ]; do test -e /none/$i; i=$((i+1)); done; i=0; while [ $i -lt 150 ]; do test -e f:$i; i=$((i+1)); done";
    let ran = place.exec(WARM, &[], &["sh", "-c", script]);
    assert_eq!((denials(&place, &ran).len(), ran.err.matches("denied:").count()), (100, 100));
    assert!(ran.report["denials_omitted"].as_u64() >= Some(50));
    ran.says("more refusals are not listed");
}

#[test]
fn a_guest_that_goes_on_running_is_explained_meanwhile() {
    let mut command = std::process::Command::new("sh");
    let skep = Place::new().command(COLD, "exec", &[]);
    command
        .args(["-c", "exec \"$0\" exec --cold sh -c 'test -e /etc/fstab; read x' 2>&1"])
        .arg(skep.get_program());
    let mut running = crate::Background::until(
        command.stdin(std::process::Stdio::piped()),
        "allow it with --read /etc/fstab",
    );
    assert!(running.0.try_wait().unwrap().is_none());
}
