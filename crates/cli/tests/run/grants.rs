//! A grant gives what it says, and no more.

use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use crate::support::*;
use crate::walls::{GUESTS, Guest, guests};

#[test]
fn a_read_grant_is_read_only_and_stops_at_its_edge() {
    let place = guests();
    place
        .write("data/in", "text")
        .write("other", "text")
        .chmod("data", 0o777)
        .chmod("data/in", 0o666);
    symlink("../other", place.at("data/out")).unwrap();
    for (way, guest) in TIERS.into_iter().flat_map(|way| GUESTS.map(|guest| (way, guest))) {
        let acts = [
            ["read", "data/in"],
            ["list", "data"],
            ["write", "data/in"],
            ["delete", "data/in"],
            ["chmod", "data/in"],
            ["read", "data/out"],
            ["read", "other"],
        ];
        let results = acts.map(|act| guest.succeeds(&place, way, &["--read", "data"], &act));
        assert_eq!(results, [true, true, false, false, false, false, false], "{way:?} {guest:?}");
        assert!(guest.succeeds(&place, way, &["--write", "data"], &["write", "data/in"]));
    }
}

#[test]
fn a_granted_path_works_as_outside_however_it_is_spelt() {
    let place = Place::new();
    place.write("real/a", "A").write("b", "B").folder("here");
    symlink("real", place.at("link")).unwrap();
    place.main(
        r#"for (String name : args) System.out.print(Files.readString(Path.of(name).toAbsolutePath().normalize()) + new Scanner(new File(name).getCanonicalFile()).next());
        System.out.print(System.getProperty("user.dir"));"#,
    );
    for way in TIERS {
        let mut command = place.command(way, "run", &[]);
        command.current_dir(place.at("here")).args(["--read", "../link/a:../b"]);
        let ran = place.job(
            way,
            command,
            &["../Main.java", "../link/a", &place.at("real/a"), "../b"],
            b"",
        );
        assert_eq!(ran.ok(), format!("AAAABB{}", place.at("here")));
    }
}

#[test]
fn writing_in_the_launch_directory_makes_the_owners_files() {
    for way in TIERS {
        let place = Place::new();
        place.main(r#"Files.createDirectory(Path.of("d")); Files.writeString(Path.of("d/a"), "new"); Files.move(Path.of("d/a"), Path.of("b"));"#);
        assert_eq!(place.run(way, &["--write", "."], &["Main.java"]).is("ok", 0).err, "");
        let owner = if way.unprivileged && is_root() {
            NOBODY
        } else {
            place.path().metadata().unwrap().uid()
        };
        assert_eq!(
            (place.read("b").as_str(), Path::new(&place.at("b")).metadata().unwrap().uid()),
            ("new", owner)
        );
    }
}

#[test]
fn roots_ownership_gives_a_guest_nothing_that_was_not_named() {
    let place = guests();
    place.write("public/open", "").write("public/closed", "").chmod("public/closed", 0o600);
    place.write("private/file", "").chmod("private/file", 0o600).chmod("private", 0o700);
    for way in BOTH_TIERS {
        let reads =
            |grant, file| Guest::Native.succeeds(&place, way, &["--read", grant], &["read", file]);
        assert!(
            reads("public", "public/open")
                && reads("public/closed", "public/closed")
                && reads("private", "private/file")
        );
        assert_eq!(reads("public", "public/closed"), !is_root());
        assert!(!reads("/", "/etc/shadow") && reads("/", "/etc/passwd"));
    }
}

#[test]
fn skeps_own_state_is_hidden_under_every_grant() {
    let place = Place::new();
    for way in TIERS {
        place.command(Way { warm: true, ..way }, "exec", &[]);
        let model = way.skep();
        let variable = |wanted: &str| {
            model.get_envs().find(|(name, _)| *name == wanted).unwrap().1.unwrap().to_str().unwrap()
        };
        let (home, sockets) = (variable("HOME"), variable("SKEP_RUNTIME_DIR"));
        assert!(Path::new(sockets).read_dir().unwrap().count() > 0);
        let script = format!(
            "test -d {home} && find {sockets} {home}/.cache/skep -mindepth 1 | wc -l; mv {sockets} {home}/moved || mv {home}/.cache {home}/moved"
        );
        for grant in [["--read", "/"], ["--write", home]] {
            assert_eq!(
                place.shell(way, &grant, &script).is("exit", 1).out,
                "0\n",
                "{grant:?} {way:?}"
            );
        }
        place.shell(way, &["--read", sockets], "true").is("error", 125).says("skep's own");
    }
}

#[test]
fn a_write_grant_leaves_a_library_read_only_and_in_place() {
    let place = Place::new();
    place
        .write("libs/deep/lib.txt", "kept")
        .write("libs/other", "")
        .folder("libs")
        .folder("libs/deep");
    place.chmod("libs/deep/lib.txt", 0o666).chmod("libs/other", 0o666);
    place.main(
        r#"System.out.print(new File("libs/other").canWrite() + " " + new File("libs/deep/lib.txt").delete() + " " + new File("libs").renameTo(new File("moved")));"#,
    );
    for way in BOTH_TIERS {
        assert_eq!(
            place.run(way, &["--write", ".", "--lib", "libs/deep"], &["Main.java"]).ok(),
            "true false false"
        );
    }
    assert_eq!(place.run(COLD, &["--write", "."], &["Main.java"]).ok(), "true true true");
}

#[test]
fn a_write_grant_leaves_the_jdk_read_only() {
    let place = Place::new();
    place.class(r#"for (String path : args) System.out.print(new File(path).canWrite() + " ");"#);
    let home = jdk(17);
    let (above, release) = (home.parent().unwrap().to_str().unwrap(), home.join("release"));
    for way in BOTH_TIERS {
        let ran =
            place.run(way, &["--write", above], &["Main.class", above, release.to_str().unwrap()]);
        assert_eq!(ran.ok(), format!("{} false ", is_root()));
    }
}

#[test]
fn what_cannot_be_granted_is_refused_in_words() {
    let place = Place::new();
    place.tool("mkfifo", &["fifo"]);
    for (grant, why) in [
        ("missing", "does not exist"),
        ("fifo", "FIFO"),
        ("/dev/null", "device"),
        ("/proc/cpuinfo", "its own /proc"),
    ] {
        for way in BOTH_TIERS {
            place.exec(way, &["--read", grant], &["true"]).is("error", 125).says(why);
        }
    }
}

#[test]
fn only_granted_variables_arrive() {
    let place = Place::new();
    place.class(
        r#"System.out.println(new TreeMap<>(System.getenv()) + " " + java.time.ZoneId.systemDefault());
        new ProcessBuilder("printenv", "B").inheritIO().start().waitFor();"#,
    );
    for way in BOTH_TIERS {
        let options = [
            "--env",
            "A",
            "--env",
            "B=x=é",
            "--env",
            "UNSET",
            "--env",
            "TZ=Asia/Tokyo",
            "--exec",
            "printenv",
        ];
        let mut command = place.command(way, "run", &options);
        command.env("A", "outside").env("C", "secret");
        assert_eq!(
            place.job(way, command, &["Main.class"], b"").ok(),
            "{A=outside, B=x=é, TZ=Asia/Tokyo} Asia/Tokyo\nx=é\n"
        );
        assert_eq!(
            place.exec(way, &["--env", "A=1"], &["env"]).ok(),
            "A=1\nGIT_CONFIG_SYSTEM=/skep/gitconfig\nHOME=/skep/home\nLOGNAME=guest\nLSAN_OPTIONS=detect_leaks=0\n\
 PATH=/usr/local/bin:/usr/bin:/bin\nUSER=guest\n"
        );
    }
}

#[test]
fn files_are_copied_in_and_out_but_links_are_not_followed() {
    for way in TIERS {
        let (place, host) = (Place::new(), Place::new());
        host.write("secret", "secret").write("target", "untouched").chmod("target", 0o666);
        place.write("data/in", "in\n").write("one", "one\n").folder("out");
        symlink(host.at("secret"), place.at("data/link")).unwrap();
        symlink(host.at("target"), place.at("out/result")).unwrap();
        let script = format!(
            "ls data; cat data/in one > result; mkdir d; echo deep > d/f; chmod 0 d/f d; ln -s {} stolen; mkfifo pipe",
            host.at("secret")
        );
        let ran = place.shell(way, &["--copy-in", "data:one", "--copy-out", "out"], &script);
        assert_eq!(ran.says("left out").says("did not copy out \"pipe\", \"stolen\"").ok(), "in\n");
        assert_eq!(
            [place.read("out/result"), place.read("out/d/f"), host.read("target")],
            ["in\none\n", "deep\n", "untouched"]
        );
        assert!(Path::new(&place.at("out/stolen")).symlink_metadata().is_err());
    }
}

#[test]
fn copying_opens_no_file_to_others_and_leaves_untouched_originals_alone() {
    for way in [COLD, USERS[3]] {
        let place = Place::new();
        place.folder("data").write("data/open", "").tool("ln", &["-s", "open", "data/link"]);
        let script = "umask 077; echo > key; mkdir shut";
        place.shell(way, &["--copy-out", "."], script).ok();
        place.shell(way, &["--copy-in", "key:shut:data", "--copy-out", "out"], "true").ok();
        place.shell(way, &["--copy-in", "data", "--copy-out", "."], "echo new > key").ok();
        let modes = place.tool("stat", &["-c", "%a", "key", "out/key", "out/shut", "data/link"]);
        assert_eq!((&*modes, &*place.read("key")), ("600\n600\n700\n777\n", "new\n"));
        place.write("a", "1").write("b", "2").tool("touch", &["-d", "@5", "a", "b"]);
        place.shell(way, &["--copy-in", "a:b", "--copy-out", "."], "mv b a").ok();
        assert_eq!(place.read("a"), "2");
    }
}

#[test]
fn a_copy_between_grants_can_keep_its_mode() {
    let place = Place::new();
    place.write("data/in", "").folder("out");
    place.shell(COLD, &["--read", "data", "--write", "out"], "cp -p data/in out/").ok();
}

#[test]
fn a_sparse_file_cannot_outgrow_the_disk_limit_on_its_way_out() {
    let place = Place::new();
    let script = "for i in 1 2 3; do truncate -s 900K $i; done";
    place
        .shell(COLD, &["--disk", "1M", "--copy-out", "out"], script)
        .is("error", 125)
        .says("larger than the disk limit");
    place.shell(COLD, &["--disk", "3M", "--copy-out", "out"], script).ok();
}

#[test]
fn discarding_the_guests_files_is_said_with_their_names_escaped() {
    let place = Place::new();
    place.write("given", "text").write("granted", "text");
    for way in BOTH_TIERS {
        let options = ["--copy-in", "given", "--read", "granted"];
        assert_eq!(
            place.shell(way, &options, "cat given granted; echo > /tmp/scratch").is("ok", 0).err,
            ""
        );
        let ran = place.shell(way, &options, r#"echo TEXT > given; echo > "$(printf 'a\033[2J')""#);
        ran.says(r#"discarded "a\u{1b}[2J", "given""#).says("--copy-out");
    }
}

#[test]
fn exec_starts_scripts_and_tells_why_it_cannot() {
    let place = Place::new();
    place
        .write("script", "#!/bin/sh\necho \"$1\" > /dev/stdout; kill -SEGV $$")
        .chmod("script", 0o755)
        .write("text", "");
    for way in TIERS {
        let ran = place.exec(way, &[], &["./script", "--cold"]);
        assert_eq!(
            (ran.is("signal", 139).out.as_str(), &ran.report["signal"]),
            ("--cold\n", &11.into())
        );
        place.exec(way, &[], &["./text"]).is("rejected", 126);
        place.exec(way, &[], &["no-such-program"]).is("error", 127);
    }
    assert_eq!(
        WARM.skep().args(["exec", "--no-such-option", "true"]).output().unwrap().status.code(),
        Some(125)
    );
}

#[test]
fn input_that_the_guest_left_is_there_for_the_next_reader() {
    let place = Place::new();
    place.write("lines", "one\ntwo\n");
    let script =
        format!("{{ {} exec --cold sh -c 'read a; echo $a'; cat; }} < lines", binary().display());
    assert_eq!(place.tool("sh", &["-c", &script]), "one\ntwo\n");
}
