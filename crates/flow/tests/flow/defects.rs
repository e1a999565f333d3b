//! Findings, bad input and limits.

use std::time::Instant;

use skep_flow::{Limits, Options, Specs};

use crate::{check, ctl, ltl, project};

fn findings(flows: &[(&str, &str, &str)]) -> Vec<String> {
    let report = check(flows, Specs::default()).unwrap();
    let line =
        |f: &skep_flow::report::Finding| format!("{} {:?} {:?}", f.place, f.severity, f.rule);
    report.findings.iter().map(line).collect()
}

#[test]
fn each_defect_has_its_line() {
    let main = "<view-state id='a'>
          <transition on='lost' to='nowhere'/>
          <transition on='call' to='call'/>
          <transition on='call' to='end'/>
          <transition on='trap' to='trap'/></view-state>
        <subflow-state id='call' subflow='sub'><transition on='yes' to='end'/></subflow-state>
        <view-state id='trap'/>
        <view-state id='island'><transition to='nowhere'/></view-state><end-state id='end'/>";
    let sub = "<decision-state id='d'><if test='code()' then='yes' else='no'/>
        <if test='more()' then='never'/></decision-state>
        <end-state id='yes'/><end-state id='no'/><end-state id='never'/>";
    assert_eq!(
        findings(&[("main", "", main), ("sub", "", sub)]),
        [
            "main.xml:3 Error DanglingTarget",
            "main.xml:5 Warning ShadowedTransition",
            "main.xml:7 Error UnhandledOutcome",
            "main.xml:8 Warning CannotEnd",
            "main.xml:9 Warning DanglingTarget",
            "main.xml:9 Warning UnreachableState",
            "sub.xml:3 Warning ShadowedTransition",
            "sub.xml:4 Warning UnreachableState",
        ]
    );
}

#[test]
fn broken_inheritance_is_an_error() {
    let end = "<end-state id='end'/>";
    assert_eq!(findings(&[("a", "parent='a'", end)]), ["a.xml:1 Error InheritanceCycle"]);
    assert_eq!(findings(&[("a", "parent='b'", end), ("b", "parent='a'", end)]).len(), 2);
    assert_eq!(findings(&[("a", "parent='b'", end)]), ["a.xml:1 Error MissingParent"]);
    let states = "<view-state id='x' parent='#y'/>\n<view-state id='y' parent='a#x'/>";
    assert_eq!(
        findings(&[("a", "", states)]),
        ["a.xml:2 Error InheritanceCycle", "a.xml:3 Error InheritanceCycle"]
    );
    assert_eq!(findings(&[("a", "start-state='z'", end)])[0], "a.xml:1 Error DanglingTarget");
}

#[test]
fn a_bad_flow_is_refused_with_its_line() {
    let deep = "<attribute>".repeat(100_000);
    for (body, expected) in [
        ("<view-state id='a'>\n<end-state id='b'/>\n", "f.xml:2: <view-state> is never closed"),
        (
            "<end-state id='a'/>\n</view-state>",
            "f.xml:3: malformed XML: </view-state> has no start",
        ),
        (
            "<view-state id='a'>\n transition to='a'/></view-state>",
            "f.xml:3: the text `transition to",
        ),
        ("<end-state id='a'/>\n<![CDATA[x]]>", "f.xml:3: the text"),
        ("<end-state id='a'/>\n&amp;", "f.xml:3: the text"),
        ("<end-state id='a'/></flow>\nmore<flow>", "f.xml:3: the text `more`"),
        (
            "<view-state id='a'><transition on='x'\n too='a'/></view-state>",
            "f.xml:3: <transition> has no attribute `too`; did you mean `to`?",
        ),
        ("<view-state id='a'><transition To='a'/></view-state>", "did you mean `to`?"),
        ("<view-state id='a'\n<transition to='a'/></view-state>", "f.xml:2: malformed XML"),
        (
            "<view-state id='a'>\n<transition on='x to='a'/>\n<transition on='y'/></view-state>",
            "f.xml:3: malformed XML",
        ),
        ("<end-state id='a'view='b'/>", "f.xml:2: malformed XML: a quote or a space"),
        ("<end-state id='a<'/>", "f.xml:2: malformed XML: a value holds `<`"),
        ("<end-state id='a'/>\n<!-- a -- b -->", "f.xml:3: malformed XML"),
        ("<?xml version='1.0'?><end-state id='a'/>", "must begin the file"),
        (
            "<view-state id='a'><secured>\n<transition to='a'/></secured></view-state>",
            "f.xml:3: <transition> does not belong in <secured>",
        ),
        (
            "<on-start><set name='a' value='b' skep:if='p'/></on-start>",
            "has no attribute `skep:if`",
        ),
        (
            "<view-state id='a' xmlns:s='urn:skp:flow:1'><transition s:if='p'/></view-state>",
            "unknown namespace for `if`",
        ),
        (
            "<skep:pass path='/'><skep:pass path='/a'/></skep:pass>",
            "does not belong in <skep:pass>",
        ),
        ("<end-state id='a'/>\n<skep:ctl formula='AG state = b'/>", "f.xml:3: in `AG state = b`"),
        ("<view-state/>", "f.xml:2: <view-state> needs the attribute `id`"),
        ("<end-state id='a'/>\r\n<end-state id='a'/>", "f.xml:3: a second state has the id `a`"),
        ("<view-state id='a'><transiton/></view-state>", "<transiton> does not belong here"),
        (
            "<view-state id='a'><transition skep:when='p'/></view-state>",
            "has no attribute `skep:when`",
        ),
        (
            "<view-state id='a'><transition skep:if='p'/></view-state>",
            "`p` must be made of declared",
        ),
        (
            "<end-state id='a'><skep:set property='p' value='true'/></end-state>",
            "`p` is not declared",
        ),
        ("<x:pass xmlns:x='urn:skep:flow:2'/>", "unknown namespace"),
        ("<end-state id='&entity;'/>", "f.xml:2: malformed XML"),
        ("", "f.xml:1: the flow `f` has no states"),
        (&deep, "nest more than 64 deep"),
    ] {
        let report = check(&[("f", "", body)], Specs::default()).unwrap();
        let said = format!("{}: {}", report.findings[0].place, report.findings[0].message);
        assert!(said.contains(expected) && report.has_bad_input(), "{said}");
    }
}

#[test]
fn a_bad_formula_is_an_error_and_never_a_pass() {
    let flows =
        [("f", "", "<view-state id='login'><transition on='next' to='login'/></view-state>")];
    for (specs, expected) in [
        (
            ctl("AG state != logon"),
            "column 13: the flow `f` has no state `logon`; did you mean `login`?",
        ),
        (ctl("AG event != back"), "has no event `back`"),
        (ctl("TRUE | paid"), "has no property or tracked variable `paid`"),
        (ctl("G TRUE"), "`G` belongs to LTL"),
        (ltl("AG TRUE"), "`AG` belongs to CTL"),
        (ctl("state == login"), "SMV writes `==` as `=`"),
        (ctl("AG (TRUE"), "expected `)`, found the end"),
        (ctl(""), "expected a name"),
        (ctl(&"(".repeat(10_000)), "nest more than 100 deep"),
        (ltl(&("X ".repeat(70) + "event = next")), "more than 64 temporal operators"),
        (Specs { fair: vec!["state = gone".into()], ..Specs::default() }, "no state `gone`"),
    ] {
        let error = check(&flows, specs).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn work_past_a_limit_is_refused() {
    let calls =
        String::from_iter((0..3).map(|n| format!("<subflow-state id='s{n}' subflow='f'/>")));
    let body = calls + "<on-start><set name='flowScope.v' value='true'/></on-start>";
    let refusal = |recursion, limits| {
        let built = project(&[("f", "", &body)], Options { recursion, limits, back: None });
        built
            .and_then(|project| project.check(&ctl("AG v")))
            .err()
            .map(|error| error.message)
            .unwrap_or_default()
    };
    let limits = Limits::default();
    assert_eq!(refusal(2, limits), "");
    assert!(refusal(60, Limits { size: 100_000, ..limits }).contains("more than 100000 parts"));
    assert!(refusal(2, Limits { nodes: 2, ..limits }).contains("ran out of memory"));
    assert!(
        refusal(2, Limits { deadline: Some(Instant::now()), ..limits }).contains("ran out of time")
    );
}

#[test]
fn names_stay_text() {
    let body =
        "<view-state id='&lt;b>&#27;[2J'><transition on='&quot;&amp;' to='gone'/></view-state>";
    let project = project(&[("f", "", body)], Options::default()).unwrap();
    let (report, svg) =
        (project.check(&ctl("AX FALSE")).unwrap().to_string(), project.draw().unwrap());
    assert!(report.contains(r"<b>\u{1b}[2J") && !report.contains('\u{1b}'), "{report}");
    assert!(
        svg.contains("&lt;b&gt;") && svg.contains("&quot;&amp;") && !svg.contains("<b>"),
        "{svg}"
    );
}
