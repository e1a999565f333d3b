//! JDKs as other distributions lay them out, and ones that skep understands only in part.

use std::os::unix::fs::symlink;

use crate::support::*;

/// Copies a JDK to `jdk` with links in place of its large files, and with a `conf` of its own.
pub fn copy_of(place: &Place, version: u16) -> String {
    let (from, to) = (jdk(version), place.at("jdk"));
    place.folder("jdk/bin");
    let path = |name: &str| from.join(name).to_str().unwrap().to_owned();
    place.tool("cp", &["-rL", &path("conf"), &path("release"), &to]);
    place.tool("cp", &["-L", &path("bin/java"), &path("bin/javac"), "jdk/bin"]);
    place.tool("cp", &["-rs", &path("lib"), &to]);
    // A cell loads only libraries that are in the JDK, and HotSpot finds its home by its own path.
    let copy = format!(
        "cd '{}' && cp --parents --remove-destination lib/*.so lib/server/libjvm.so '{to}'",
        from.display()
    );
    place.tool("sh", &["-c", &copy]);
    to
}

#[test]
fn configuration_may_lie_outside_the_jdk() {
    let place = Place::new();
    let home = copy_of(&place, 25);
    // As on Arch, and then as on Red Hat.
    place.folder("etc").tool("mv", &["jdk/conf", "etc/java"]);
    symlink(place.at("etc/java"), place.at("jdk/conf")).unwrap();
    let security = place.read("etc/java/security/java.security");
    place.write("etc/java/security/java.security", security + "\ninclude parts/${line}/policy\n");
    place.write("etc/java/security/parts/policy", format!("include {}\n", place.at("etc/policy")));
    place.write("share/policy", "skep.included=yes\n").write("share/other", "secret");
    symlink("../share/policy", place.at("etc/policy")).unwrap();
    place.main(
        r#"System.out.print(UUID.randomUUID().version() + java.security.Security.getProperty("skep.included") + new File(args[0]).exists());"#,
    );
    let ran = place.run(COLD, &["--java", &home], &["Main.java", &place.at("share/other")]);
    assert_eq!(ran.ok(), "4yesfalse");
}

#[test]
fn an_image_that_skep_cannot_read_costs_only_checks_and_denials() {
    let place = Place::new();
    place
        .class(r#"System.out.print("ran");"#)
        .folder("classes")
        .tool("mv", &["Main.class", "classes"]);
    // Its classes share their strings, in a form that only the JDK reads.
    let options = ["--add-modules", "java.base", "--compress", "1", "--output", "jre"];
    place.tool(jdk(17).join("bin/jlink"), &options);
    let home = place.at("jre");
    for way in BOTH {
        assert_eq!(place.run(way, &["--java", &home], &["classes"]).ok(), "ran");
    }
    let denied = place.run(COLD, &["--java", &home, "--deny", "network"], &["classes"]);
    denied.is("error", 125).says("cannot read the JDK's classes");
    let check =
        COLD.skep().args(["check", "--java", &home, &place.at("classes")]).output().unwrap();
    assert!(!check.status.success(), "{check:?}");
}

#[test]
fn code_is_denied_by_the_newest_images() {
    let place = Place::new();
    place.main(r#"System.out.print(java.sql.Types.INTEGER + "" + java.util.logging.Level.INFO); if (args.length > 0) new Socket("localhost", 1);"#);
    for jdk in [26, 27] {
        let way = Way { jdk, ..WARM };
        assert_eq!(place.run(way, &["--deny", "processes"], &["Main.java"]).ok(), "4INFO");
        place.run(way, &["--deny", "network"], &["Main.java"]).is("rejected", 126);
        // A pattern that named nothing in the image would only get a note.
        let ran = place.run(way, &["--deny", "java.util.logging.*"], &["Main.java"]);
        assert!(!ran.is("rejected", 126).err.contains("names nothing"));
        let ran = place.run(way, &["--deny", "javax.sql.DataSource"], &["Main.java"]);
        assert!(!ran.is("ok", 0).err.contains("names nothing"), "{ran:?}");
    }
}
