//! The page as its user sees it.

use std::path::Path;

use serde_json::json;

use crate::web::{Browser, in_each_browser, key};
use crate::{SHOP, serve};

in_each_browser!(
    a_user_steps_through_a_counterexample,
    a_large_drawing_can_be_read,
    a_verdict_is_of_the_text_that_is_shown,
    uploads_add_up_and_survive_a_reload,
    an_error_leads_to_its_line_and_the_drawing_stays,
);

const MAIN: &str = "<flow>
  <view-state id='first'><transition on='next' to='call'/></view-state>
  <subflow-state id='call' subflow='shop/pay'><transition on='paid' to='end'/></subflow-state>
  <end-state id='end'/>
</flow>";
const PAY: &str = "<flow>
  <view-state id='card'><transition on='send' to='paid'/></view-state>
  <end-state id='paid'/>
</flow>";

const FILES: &str = "[...document.getElementById('file').options].map(it => it.text).join()";
const START_IS_IN_VIEW: &str = "((a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top \
    && a.bottom <= b.bottom)(...['[data-start]', '#drawing'].map(it => document.querySelector(it).getBoundingClientRect()))";
const TEXT_PIXELS: &str = "12 * document.querySelector('[data-state] text').getScreenCTM().a";

/// Opens the page with the token known. Returns the server's address.
fn open(browser: &Browser) -> String {
    let address = serve();
    browser.open(&address, "/flow");
    browser.evaluate("sessionStorage.setItem('skep-token', 'secret')");
    address
}

/// Returns the file's path.
fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path.display().to_string()
}

/// Replaces a part of the flow's text by typing over it.
fn edit(browser: &Browser, old: &str, new: &str) {
    browser.evaluate(&format!(
        "(text => {{ text.focus(); const at = text.value.indexOf({0}); \
         text.setSelectionRange(at, at + {0}.length); }})(document.getElementById('text'))",
        json!(old)
    ));
    let keys = format!("{}{new}", key::BACKSPACE);
    let keys = keys
        .chars()
        .flat_map(|it| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": it})));
    let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(keys)});
    browser.command("/actions", json!({"actions": [keyboard]})).unwrap();
}

fn number(browser: &Browser, expression: &str) -> f64 {
    browser.evaluate(expression).as_f64().unwrap()
}

fn a_user_steps_through_a_counterexample(browser: &Browser) {
    browser.open(&serve(), "/flow");
    browser.click("#check");
    for (prompt, token) in [("needs its token", "wrong"), ("was refused", "secret")] {
        browser.expect("#ask", prompt);
        browser.fill("#token", token);
        browser.click("#use-token");
    }
    browser.expect("#verdicts", "Fails: AG (state = pay -> member)");
    assert_eq!(browser.evaluate("sessionStorage.getItem('skep-token')"), "secret");

    browser.expect("[data-state].current", "cart");
    browser.click("#next");
    browser.click("#next");
    browser.expect("[data-state].current", "pay");
    browser.expect("[data-from=login][data-to=pay].current", "skip");
    browser.expect("#values", "member = false");
    browser.screenshot("counterexample");
    browser.click("#previous");
    browser.expect("[data-state].current", "login");

    browser.fill("#formula", "SPEC AG (state = pay -> loggedIn = 1)\nG state != logout");
    browser.upload("#upload", &[std::fs::canonicalize(SHOP).unwrap().display().to_string()]);
    browser.expect("#error", "formulas:2:");
    browser.fill("#formula", "SPEC AG (state = pay -> loggedIn = 1)\nLTLSPEC G state != logout");
    browser.click("#check");
    browser.expect("#verdicts", "Holds: AG (state = pay -> loggedIn = 1)");
    browser.click("#steps li:last-child button");
    browser.expect("[data-from='*'][data-to=logout].current", "logout");

    browser.fill("#formula", "");
    browser.fill(
        "#text",
        "<flow><view-state id='&lt;img src=x>'><transition to='gone'/></view-state></flow>",
    );
    browser.click("#check");
    browser.expect("#findings", "shop.xml:1: error: `<img src=x>` leads to `gone`");
    browser.expect("[data-state]", "<img src=x>");
}

fn a_large_drawing_can_be_read(browser: &Browser) {
    // The start is far from the left edge and, in the file, the last state.
    let (mut branches, mut states) = (String::new(), String::new());
    for column in 0..14 {
        branches += &format!("<transition on='e{column}' to='state{column}_0'/>");
        for row in 0..14 {
            let next = if row < 13 { format!("state{column}_{}", row + 1) } else { "end".into() };
            states += &format!(
                "<view-state id='state{column}_{row}'><transition on='next' to='{next}'/></view-state>\n"
            );
        }
    }
    let flow = format!(
        "<flow start-state='menu'>{states}<end-state id='end'/><view-state id='menu'>{branches}</view-state></flow>"
    );
    let folder = tempfile::tempdir().unwrap();
    open(browser);
    browser.upload("#upload", &[write(folder.path(), "large.xml", flow)]);
    browser.expect("#findings", "None.");

    let pane = "document.getElementById('drawing')";
    let text_pixels = || number(browser, TEXT_PIXELS);
    assert_eq!(browser.evaluate(START_IS_IN_VIEW), true);
    assert!(number(browser, &format!("{pane}.scrollLeft")) > 100.0);
    let fitted = text_pixels();
    assert!(fitted > 8.9, "{fitted}");
    browser.click("#zoom-in");
    assert!(text_pixels() > fitted * 1.2);

    let before = number(browser, &format!("{pane}.scrollTop"));
    let origin =
        browser.command("/element", json!({"using": "css selector", "value": "#drawing"})).unwrap();
    let [from, to] =
        [200, -200].map(|y| json!({"type": "pointerMove", "origin": origin, "x": 0, "y": y}));
    let [down, up] = ["pointerDown", "pointerUp"].map(|it| json!({"type": it, "button": 0}));
    let mouse = json!({"type": "pointer", "id": "mouse", "actions": [from, down, to, up]});
    browser.command("/actions", json!({"actions": [mouse]})).unwrap();
    browser.expect_value(&format!("{pane}.scrollTop > {before} + 300"), true);
    assert_eq!(browser.evaluate(START_IS_IN_VIEW), false);

    browser.click("#fit");
    assert_eq!(browser.evaluate(START_IS_IN_VIEW), true);
    assert!((text_pixels() - fitted).abs() < 0.1);
    browser.click("#download");
    crate::web::eventually(|| browser.downloaded("large.svg").ends_with(b"</svg>\n").then_some(()));
}

fn a_verdict_is_of_the_text_that_is_shown(browser: &Browser) {
    let address = open(browser);
    let colour = "getComputedStyle(document.querySelector('#verdicts > *')).backgroundColor";
    browser.fill("#formula", "EF state = done");
    browser.click("#check");
    browser.expect("#verdicts", "Holds: EF state = done");
    let green = browser.evaluate(colour);

    edit(browser, "to=\"done\"", "to=\"cart\"");
    browser.expect("#stale", "Stale");
    assert_ne!(browser.evaluate(colour), green);
    browser.screenshot("stale");

    // With a listener for `unload`, the browser loads the page anew, and does not keep it alive.
    for prepare in ["addEventListener('unload', () => {})", "null"] {
        browser.evaluate(prepare);
        browser.open(&address, "/flow/page.css");
        browser.command("/back", json!({})).unwrap();
        browser.expect_value(
            "document.getElementById('text')?.value.includes('confirm\" to=\"cart')",
            true,
        );
        browser.click("#check");
        browser.expect("#verdicts", "Fails: EF state = done");
        browser.expect_value("document.getElementById('stale').hidden", true);
    }
    browser.press("#formula", " | TRUE");
    browser.expect("#stale", "Stale");
}

fn uploads_add_up_and_survive_a_reload(browser: &Browser) {
    let folder = tempfile::tempdir().unwrap();
    open(browser);
    browser.upload("#upload", &[write(folder.path(), "main.xml", MAIN.replace("shop/", ""))]);
    browser.expect("#findings", "no flow has the id `pay`");
    let windows = format!("\u{feff}{}", PAY.replace('\n', "\r\n"));
    let wide = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    browser.upload("#upload", &[write(folder.path(), "pay.xml", wide)]);
    browser.expect("#findings", "None.");
    browser.fill("#formula", "AG state != card");
    browser.reload();
    browser.expect_value(FILES, "main.xml,pay.xml");
    browser.expect("#verdicts", "Fails: AG state != card");

    // A step inside a collapsed subflow shows at its caller, until that is opened.
    browser.click("#steps li:last-child button");
    browser.expect("[data-state].current", "call");
    browser.click("[data-state=call] text");
    browser.expect("[data-state].current", "card");
    browser.screenshot("subflow");
    browser.click("[data-state=call] text");
    browser.expect("[data-state].current", "call");

    browser.click("#remove-all");
    browser.expect_value(FILES, "sample.xml");
}

/// Firefox's driver cannot choose a folder.
#[test]
fn a_folder_can_be_uploaded() {
    let (browser, folder) = (&Browser::start(), tempfile::tempdir().unwrap());
    open(browser);
    let registry = "<beans xmlns='http://www.springframework.org/schema/beans'
        xmlns:w='http://www.springframework.org/schema/webflow-config'>
      <w:flow-registry base-path='/WEB-INF/pages'><w:flow-location-pattern value='/**/*.xml'/></w:flow-registry></beans>";
    for (name, text) in [
        ("pom.xml", "<project/>"),
        ("target/WEB-INF/pages/copy/flow.xml", "<flow/>"),
        ("WEB-INF/beans.xml", registry),
        ("WEB-INF/pages/shop/flow.xml", MAIN),
        ("WEB-INF/pages/shop/pay/flow.xml", PAY),
    ] {
        write(&folder.path().join("project"), name, text);
    }
    browser.upload("#folder", &[folder.path().join("project").display().to_string()]);
    browser.expect_value(FILES, "beans.xml,pages/shop/flow.xml,pages/shop/pay/flow.xml");
    browser.expect("[data-state=call]", "[+] shop/pay");
    browser.expect("#findings", "None.");
    browser.click("#flow option:last-child");
    browser.expect("[data-start]", "card");
    assert_eq!(
        browser.evaluate("document.getElementById('flow').selectedOptions[0].text"),
        "shop/pay"
    );
}

fn an_error_leads_to_its_line_and_the_drawing_stays(browser: &Browser) {
    let selected = "(it => it.value?.slice(it.selectionStart, it.selectionEnd).trim())(document.activeElement)";
    open(browser);
    browser.click("#check");
    browser.expect("#verdicts", "Fails");

    edit(browser, "</decision-state>", "");
    browser.click("#check");
    browser.expect("#error", "sample.xml:6: <decision-state> is never closed");
    browser.click("#fit");
    browser.click("#error button");
    browser.expect_value(selected, "<decision-state id=\"known\">");
    browser.expect("[data-state=known]", "known");
    browser.expect("#outdated", "last drawing");
    browser.expect_value("document.getElementById('verdicts').textContent", "");
    browser.screenshot("error");

    edit(browser, "else=\"login\"/>", "else=\"login\"/></decision-state>");
    browser.fill("#formula", "EF state = done\nAG state != paid\nEF member");
    browser.click("#check");
    browser.expect("#error", "formulas:2: in `AG state != paid`, column 13");
    browser.expect_value(selected, "AG state != paid");
    browser.expect("[data-state=known]", "known");
    browser.expect_value("document.getElementById('outdated').hidden", true);
}

#[test]
#[ignore = "reads ../shared"]
fn uportals_editor_begins_in_view() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/flows/corpus/uportal");
    let path = |name| corpus.join(name).canonicalize().unwrap().display().to_string();
    let browser = &Browser::start();
    open(browser);
    browser.upload("#upload", &["entity-selector.xml", "edit-portlet.xml"].map(path));
    browser.expect("[data-state=chooseCategory]", "[+] entity-selector");
    assert_eq!(browser.evaluate(START_IS_IN_VIEW), true);
    assert!(number(browser, TEXT_PIXELS) > 8.9);
    browser.screenshot("uportal");
}
