//! What is added is what runs.

use super::steps::Page;
use crate::harness::java;
use crate::support::jdk;
use crate::web::{Browser, in_each_browser};

in_each_browser!(
    a_script_runs_whenever_its_language_is_chosen,
    several_files_run_in_the_language_of_their_names,
    a_jar_runs_in_place_of_the_sources_unless_it_is_a_library,
);

fn a_script_runs_whenever_its_language_is_chosen(browser: &Browser) {
    let page = Page::open(browser);
    page.add(&[("hello.py", "\u{feff}print('uploaded')\r\n")]);
    page.choose("language", "c");
    page.expect("#plan", "Runs the sample main.c as C");
    page.choose("language", "python");
    page.expect("#plan", "Runs hello.py as Python 3.");
    page.run("OK");
    page.expect("#stdout", "uploaded");
    page.add(&[("later.py", "print('newer')")]);
    page.run("OK");
    page.expect("#stdout", "newer");
    page.choose("entry", "hello.py");
    page.run("OK");
    page.expect("#stdout", "uploaded");
    page.expect("#origin", "hello.py");
}

fn several_files_run_in_the_language_of_their_names(browser: &Browser) {
    let page = Page::open(browser);
    page.add(&[("util.py", "answer = 42"), ("main.py", "import util\nprint(util.answer)")]);
    page.expect("#plan", "Runs main.py as Python 3, with util.py.");
    page.run("OK");
    page.expect("#stdout", "42");
    page.add(&[("util.py", "answer = 43")]);
    page.expect("#notice", "was replaced");
    page.run("OK");
    page.expect("#stdout", "43");

    page.click("#clear");
    let calls = |text| {
        format!("#include <cstdio>\nint f(); int main() {{ std::printf(\"{text} %d\", f()); }}")
    };
    page.add(&[("f.cpp", "int f() { return 7; }"), ("one.cc", &calls("one"))]);
    page.run("OK");
    page.expect("#stdout", "one 7");
    page.add(&[("two.cpp", &calls("two"))]);
    page.expect("#plan", "with f.cpp. Leaves out one.cc.");
    page.run("OK");
    page.expect("#stdout", "two 7");
    // For a moment it has no `main`.
    page.fill("#source", "int main() {}");
    page.expect("#plan", "Runs two.cpp");
}

fn a_jar_runs_in_place_of_the_sources_unless_it_is_a_library(browser: &Browser) {
    let page = Page::open(browser);
    let place = &page.place;
    place.write(
        "Main.java",
        java(r#"System.out.print("the jar");"#)
            + r#"class Lib { static String name = "library"; }"#,
    );
    place.tool(jdk(17).join("bin/javac"), &["-J-XX:TieredStopAtLevel=1", "Main.java"]);
    place.write("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\r\nMain-Class: Ma\r\n in\r\nPadding: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\r\n");
    place.tool("zip", &["-q", "app.jar", "Main.class", "META-INF/MANIFEST.MF"]);
    place.tool("zip", &["-q", "lib.jar", "Lib.class"]);

    page.add(&[("Main.java", &java(r#"System.out.print("the source and its " + Lib.name);"#))]);
    page.upload("#upload", &[place.at("lib.jar")]);
    page.expect("#plan", "Runs Main.java as Java (OpenJDK), with lib.jar.");
    page.run("OK");
    page.expect("#stdout", "the source and its library");
    page.upload("#upload", &[place.at("app.jar")]);
    page.expect("#plan", "Runs app.jar as Java (OpenJDK), with lib.jar. Leaves out Main.java.");
    page.run("OK");
    page.expect("#stdout", "the jar");
    page.screenshot("jar");
    page.click("[aria-label='Remove app.jar']");
    page.expect("#plan", "Runs Main.java");
    page.expect_focus("source");
}
