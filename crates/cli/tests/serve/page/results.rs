//! What the page shows of a finished job.

use super::steps::Page;
use crate::harness::{java, text};
use crate::web::{Browser, in_each_browser};

in_each_browser!(
    a_guests_text_stays_text_and_no_option_of_the_command_line_is_named,
    each_test_and_case_has_its_verdict,
    every_language_has_a_sample_that_runs,
    long_output_is_followed_and_downloaded,
);

fn a_guests_text_stays_text_and_no_option_of_the_command_line_is_named(browser: &Browser) {
    let page = Page::open(browser);
    page.run("OK");
    for (part, shown) in [
        ("#stdout", "Hello from a cell"),
        ("#usage", "Memory"),
        ("#denials", "/etc/shadow"),
        ("#timeline", "note.txt"),
    ] {
        page.expect(part, shown);
    }
    page.screenshot("ok");
    let markup = "<img src=x onerror=alert(1)>";
    let body = format!(
        r#"System.out.print("{markup}"); Files.writeString(Path.of("{markup}"), ""); Files.readString(Path.of("/etc/{markup}"));"#
    );
    page.add(&[("Main.java", &java(&body)), (markup, "")]);
    page.run("Failed with exit code 1");
    for part in ["#stdout", "#stderr", "#denials", "#timeline", "#files", "#plan"] {
        page.expect(part, markup);
    }
    page.expect("#stderr button", "Main.java:2");
    assert_eq!(page.evaluate("document.images.length"), 0);

    let has_option = "/(^|\\s)--[a-z]/.test(document.body.innerText)";
    assert_eq!(page.evaluate(has_option), false);
    page.fill("#time", "300ms");
    page.add(&[("Main.java", &java("while (true) {}"))]);
    page.expect("#notice", "was replaced");
    page.run("Time limit");
    page.expect("#message", "Time limit");
    assert_eq!(page.evaluate(has_option), false);
}

fn each_test_and_case_has_its_verdict(browser: &Browser) {
    let page = Page::open(browser);
    let tests = r#"import org.junit.jupiter.api.Test;
        class FileTest {
            @Test void adds() {}
            @Test void reads() throws Exception { java.nio.file.Files.readString(java.nio.file.Path.of("/etc/shadow")); }
        }"#;
    page.add(&[("FileTest.java", tests)]);
    page.expect("#plan", "JUnit");
    page.run("Failed: 1 of 2 passed");
    page.expect("#tests li:first-child", "Passed");
    page.expect("#tests li:last-child", "FileTest.reads");
    page.expect("#tests li:last-child table", "/etc/shadow");
    page.expect("#tests li:last-child", "ms wall");
    page.expect("#tests li:last-child", "CPU");
    page.expect("#usage", "Memory");
    page.screenshot("tests");

    page.click("#clear");
    page.choose("language", "java");
    page.add(&[("Main.java", &java("System.out.print(2 * new Scanner(System.in).nextInt());"))]);
    page.choose("task", "cases");
    page.click("#add-case");
    page.expect_focus("case-2-stdin");
    for (id, value) in
        [("1-stdin", "2"), ("1-expected", "4"), ("2-stdin", "3"), ("2-expected", "7")]
    {
        page.fill(&format!("#case-{id}"), value);
    }
    page.run("Failed: 1 of 2 passed");
    page.expect("#tests li:last-child", "Case 2");
    page.screenshot("cases");
    // A row that is drawn again between a press and its release misses the click.
    page.expect("#range", "1–2 of 2");
    page.expect("#recent button", "Failed");
    page.click("#clear");
    page.click("#recent button");
    page.expect_field("case-2-expected", "7");
    page.click("#case-2-remove");
    page.run("OK: 1 of 1 passed");
    page.choose("task", "check");
    page.expect("#plan", "Checks Main.java");
    page.run("OK");
}

fn every_language_has_a_sample_that_runs(browser: &Browser) {
    let page = Page::open(browser);
    for language in page.server.get("/v1/info")["languages"].as_array().unwrap() {
        page.choose("language", text(&language["name"]));
        page.expect("#plan", "the sample");
        // These toolchains are too large or too slow for every run of the tests.
        if "python2 scala csharp haskell lisp ocaml prolog"
            .split(' ')
            .any(|it| language["name"] == it)
        {
            continue;
        }
        page.run("OK");
        page.expect("#origin", text(&language["title"]));
        page.expect(
            "#result",
            if language["name"] == "pytest" { "1 passed" } else { "Hello from a cell" },
        );
    }
}

fn long_output_is_followed_and_downloaded(browser: &Browser) {
    let page = Page::open(browser);
    let view = "document.getElementById('stdout')";
    let expect_end = |line: &str| {
        let is_at_end = format!(
            "{view}.scrollTop > 0 && {view}.scrollHeight - {view}.scrollTop - {view}.clientHeight < 5"
        );
        page.expect_value(
            &format!("{view}.textContent.endsWith('{line}\\n') && {is_at_end}"),
            true,
        );
    };
    page.write_script("seq -f 'this is line number %g' 30000; sleep 600");
    page.click("#run");
    expect_end("30000");
    page.click("#cancel");
    page.expect("#status", "Cancelled");
    expect_end("30000");
    assert_eq!(text(&page.evaluate(&format!("{view}.textContent"))).lines().count(), 30_000);

    page.fill("#source", r"printf '\377'; seq 200000");
    page.run("OK");
    expect_end("200000");
    page.expect("#stdout-cut", "The download has all of it");
    page.click("#stdout-save");
    let lines = String::from_iter((1..=200_000).map(|number| format!("{number}\n")));
    assert!(page.downloaded("stdout.txt") == [b"\xff", lines.as_bytes()].concat());
}
