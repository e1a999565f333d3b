//! The editor, and what it keeps.

use serde_json::json;

use super::steps::Page;
use crate::harness::{bash, java, text};
use crate::web::key::{ENTER, ESCAPE, SHIFT, TAB};
use crate::web::{Browser, in_each_browser};

in_each_browser!(
    typing_survives_a_reload_and_a_job_comes_back_whole,
    the_editor_numbers_indents_and_goes_to_an_error,
    jobs_have_names_dates_and_pages,
    a_phone_keeps_run_on_screen_and_shows_the_result,
);

fn typing_survives_a_reload_and_a_job_comes_back_whole(browser: &Browser) {
    let page = Page::open(browser);
    let script = "import sys\nprint(open('a.txt').read(), sys.argv[1:], input())";
    page.choose("language", "python");
    page.fill("#source", script);
    page.add(&[("a.txt", "data")]);
    let fields = [("args", r#"x "y z""#), ("stdin", "first"), ("time", "20s"), ("memory", "99M")];
    fields.iter().for_each(|(id, value)| page.fill(&format!("#{id}"), value));
    page.reload();
    page.expect("#plan", "Runs script.py as Python 3, with a.txt.");
    page.run("OK");
    page.expect("#stdout", "data ['x', 'y z'] first");
    page.expect_hidden("stale");

    page.write_script("echo unsaved");
    page.expect("#stale", "no longer holds what this job ran");
    page.reload();
    page.expect("#origin", "script.py · Python 3");
    page.expect_field("source", "echo unsaved");
    page.click("#clear");
    page.click("#undo");
    page.expect_field("source", "echo unsaved");
    page.expect_focus("source");
    page.click("#clear");
    page.click("#recent button");
    page.expect_field("source", script);
    fields.iter().for_each(|(id, value)| page.expect_field(id, value));
    page.expect_hidden("stale");
    page.fill("#stdin", "second");
    page.run("OK");
    page.expect("#stdout", "data ['x', 'y z'] second");

    // What the page has no field for is kept too.
    let request = json!({"source": java(r#"System.out.print(System.getProperty("a"));"#), "jvm_options": ["-Da=kept"]});
    let id = page.server.run("ok", request)["id"].take();
    page.reload();
    page.click(&format!("#job-{}", text(&id)));
    page.expect("#extras", "-Da=kept");
    page.run("OK");
    page.expect("#stdout", "kept");
    assert_eq!(page.jobs().len(), 4);
}

fn the_editor_numbers_indents_and_goes_to_an_error(browser: &Browser) {
    let page = Page::open(browser);
    page.fill(
        "#source",
        &format!("public class Sum {{{ENTER}{TAB}int a = 1;{ENTER}{TAB}{TAB}int b = ;{SHIFT}{TAB}"),
    );
    page.press("#source", &format!("{ENTER}}}"));
    page.expect_field("source", "public class Sum {\n    int a = 1;\n    int b = ;\n}");
    page.expect_value("document.getElementById('lines').textContent", "1\n2\n3\n4");
    page.expect("#plan", "Runs Sum.java");
    page.press("#source", &format!("{ESCAPE}{TAB}"));
    page.expect_focus("name");

    page.add(&[("notes.txt", "another tab")]);
    page.run("Compile error");
    page.click("#message button");
    page.expect_focus("source");
    page.expect_value("(({value, selectionStart: a, selectionEnd: b}) => value.slice(a, b))(document.activeElement)", "    int b = ;");
    page.screenshot("compile-error");

    let main = |name| {
        format!(
            r#"class {name} {{ public static void main(String[] a) {{ System.out.print("{name}"); }} }} "#
        )
    };
    page.fill("#source", &(main("One") + &main("Two")));
    page.expect_value(
        "[...document.getElementById('mains').options].map(it => it.value)",
        json!(["One", "Two"]),
    );
    page.run("No verdict");
    page.expect("#message", "Main class");
    assert!(!text(&page.evaluate("document.getElementById('result').innerText")).contains("--"));
    page.fill("#main", "Two");
    page.run("OK");
    page.expect("#stdout", "Two");
}

fn jobs_have_names_dates_and_pages(browser: &Browser) {
    let page = Page::open(browser);
    let oldest = json!({"files": {"oldest.sh": "echo old"}});
    let oldest = format!("job-{}", text(&page.server.run("ok", oldest)["id"]));
    (0..20).for_each(|_| drop(page.server.run("ok", bash("true"))));
    page.reload();
    page.expect("#range", "1–20 of 21");
    page.click("#older");
    page.expect("#range", "21–21 of 21");
    page.expect_focus("older");
    page.expect("#recent", "oldest.sh");
    let today = page.evaluate("new Date(document.querySelector('time').dateTime).toLocaleString(undefined, {month: 'short', day: 'numeric'})");
    page.expect("#recent time", text(&today));
    page.press(&format!("#{oldest}"), ENTER);
    page.expect("#stdout", "old");
    page.expect("#recent [aria-current=true]", "oldest.sh");
    page.expect_focus(&oldest);
    page.click("#delete");
    page.expect("#status", "was deleted");
    page.expect("#range", "1–20 of 20");
    page.expect_focus("result");
}

fn a_phone_keeps_run_on_screen_and_shows_the_result(browser: &Browser) {
    let page = Page::open(browser);
    page.use_phone();
    let expect_on_screen = |id: &str| {
        let is_on_top = "(it => { const {x, y, height} = it.getBoundingClientRect(); \
            return it.contains(document.elementFromPoint(x + 9, y + height / 2)); })";
        page.expect_value(&format!("{is_on_top}(document.getElementById('{id}'))"), true);
    };
    expect_on_screen("run");
    page.screenshot("phone");
    page.run("OK");
    ["run", "status", "stdout"].into_iter().for_each(expect_on_screen);
    page.expect_value(
        "document.documentElement.scrollWidth <= innerWidth && innerWidth <= 500",
        true,
    );
    page.screenshot("phone-result");
}
