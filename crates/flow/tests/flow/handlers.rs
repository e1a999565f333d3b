//! Loops of exception handlers.

use skep_flow::Specs;
use skep_flow::report::Rule;

use crate::check;

const FORM: &str =
    "<view-state id='form'><transition on='go' to='end'/></view-state><end-state id='end'/>";
const GLOBAL: &str = "<global-transitions><transition on-exception='java.lang.Exception' to='oops'/></global-transitions>";
const LOGS: &str = "<evaluate expression='audit.log()'/>";

fn loops(body: &str) -> Vec<String> {
    let report = check(&[("f", "", &format!("{FORM}{body}"))], Specs::default()).unwrap();
    assert!(!report.has_bad_input(), "{report}");
    let loops = report.findings.into_iter().filter(|finding| finding.rule == Rule::ExceptionLoop);
    loops.map(|finding| finding.message).collect()
}

#[test]
fn a_handler_that_leads_to_code_which_throws_into_it_is_found() {
    for (body, expected) in [
        (
            format!("<view-state id='oops'><on-entry>{LOGS}</on-entry></view-state>{GLOBAL}"),
            "enters `oops` again",
        ),
        (
            format!("<view-state id='oops'><on-render>{LOGS}</on-render></view-state>{GLOBAL}"),
            "enters `oops` again",
        ),
        (
            format!(
                "<decision-state id='oops'><if test='known' then='log' else='end'/></decision-state>
                 <action-state id='log'>{LOGS}<transition to='end'/></action-state>{GLOBAL}"
            ),
            "`log` can throw into this handler of java.lang.Exception, which leads back to it through `oops`",
        ),
        (
            format!("<view-state id='oops'><on-exit>{LOGS}</on-exit></view-state>{GLOBAL}"),
            "exit actions of `oops`",
        ),
        (
            format!(
                "<view-state id='oops'/>{}",
                GLOBAL.replace("/>", &format!(">{LOGS}</transition>"))
            ),
            "the actions of this handler",
        ),
    ] {
        let found = loops(&body);
        assert!(found.len() == 1 && found[0].contains(expected), "{body}: {found:?}");
    }
    let each_other = format!(
        "<action-state id='oops'>{LOGS}<transition on-exception='a.Busy' to='wait'/><transition to='end'/></action-state>
         <action-state id='wait'>{LOGS}<transition on-exception='a.Busy' to='oops'/><transition to='end'/></action-state>
         <global-transitions><transition on='try' to='oops'/></global-transitions>"
    );
    assert_eq!(loops(&each_other).len(), 2);
}

#[test]
fn a_way_out_is_no_loop() {
    let entry = format!("<on-entry>{LOGS}</on-entry>");
    for body in [
        // The client has to act before any code runs again.
        format!(
            "<view-state id='oops'><transition on='retry' to='form'>{LOGS}</transition></view-state>{GLOBAL}"
        ),
        format!(
            "<view-state id='oops'>{entry}<transition on-exception='java.lang.Throwable' to='end'/></view-state>{GLOBAL}"
        ),
        format!(
            "<view-state id='oops'>{entry}<exception-handler bean='rethrow'/></view-state>{GLOBAL}"
        ),
        format!(
            "<action-state id='oops'><evaluate expression=\"'done'\"/><transition to='end'/></action-state>{GLOBAL}"
        ),
        // No run comes here.
        format!(
            "<view-state id='oops'>{entry}<transition on-exception='java.lang.Exception' to='oops'/></view-state>"
        ),
    ] {
        assert_eq!(loops(&body), [""; 0], "{body}");
    }
}
