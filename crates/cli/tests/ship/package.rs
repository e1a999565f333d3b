//! The Debian package, unpacked. `packaging/try.sh` installs it, on a machine with systemd.

use crate::manual::in_repository;
use crate::support::{COLD, Place, binary};

#[test]
fn the_package_has_a_program_that_runs_and_its_manual() {
    let place = Place::new();
    let (script, binary) = (in_repository("tools/deb.sh"), binary());
    let words = [script.to_str().unwrap(), "--binary", binary.to_str().unwrap(), "--out", "."];
    let package = place.tool("env", &[&["DPKG_DEB_COMPRESSOR_TYPE=none"], &words[..]].concat());
    place.tool("dpkg-deb", &["--extract", package.trim(), "."]);
    let depends = place.tool("dpkg-deb", &["--field", package.trim(), "Depends"]);
    assert!(depends.contains("libc6 (>= ") && depends.contains("java17-sdk-headless"), "{depends}");

    let mut skep = std::process::Command::new(place.at("usr/bin/skep"));
    skep.envs(COLD.skep().get_envs().filter_map(|(name, value)| Some((name, value?))));
    skep.current_dir(place.path()).args(["run", "--cold"]);
    let ran = place.job(COLD, skep, &["usr/share/doc/skep/examples/guest/Main.java"], b"");
    assert_eq!(ran.ok(), "Hello from a cell\nThe host's files are out of reach\n");

    let page = |name| place.tool("zcat", &[&format!("usr/share/man/man1/{name}.1.gz")]);
    assert!(page("skep").contains(r"skep\-run(1)") && page("skep-run").contains(r"\-\-memory"));
    assert!(page("skep-node-init").contains(r"\-\-trust"));

    let complete = "source usr/share/bash-completion/completions/skep
        COMP_WORDS=(skep run --mem) COMP_CWORD=2; _skep skep --mem run; echo $COMPREPLY";
    assert_eq!(place.tool("bash", &["-c", complete]), "--memory\n");

    // Installing, on a machine with AppArmor 4, loads no profile and takes back the one of old.
    place.tool("dpkg-deb", &["--control", package.trim(), "control"]);
    place
        .write("bin/apparmor_parser", "#!/bin/sh\necho \"$@\"")
        .chmod("bin/apparmor_parser", 0o755);
    let install = "mount -t tmpfs none /etc; mkdir -p /etc/apparmor.d/abi/4.0; PATH=$PWD/bin:$PATH
        control/postinst triggered; ls /etc/apparmor.d
        ln -s /usr/share/skep/apparmor/skep /etc/apparmor.d; control/postinst triggered; ls /etc/apparmor.d";
    let said = place.tool("unshare", &["-Urm", "sh", "-ec", install]);
    assert_eq!(said, "abi\n--remove /etc/apparmor.d/skep\nabi\n");
    assert!(!place.path().join("etc/apparmor.d").exists());

    let classes = place.tool("jar", &["tf", "usr/share/java/skep-host.jar"]);
    assert!(classes.contains("skep/host/Skep.class"), "{classes}");
}
