//! What a drawing shows.

use proptest::prelude::*;
use skep_flow::{Open, Options};

use crate::project;

const CALLER: &str = "<subflow-state id='call' subflow='sub'><transition to='end'/></subflow-state><end-state id='end'/>";

fn draw(flows: &[(&str, &str, &str)], open: Open) -> skep_flow::Result<String> {
    project(flows, Options::default())?.draw_with(&open)
}

fn draw_one(attributes: &str, body: &str) -> String {
    draw(&[("f", attributes, body)], Open::All).unwrap()
}

fn number(tag: &str, attribute: &str) -> f32 {
    tag.split(&format!(" {attribute}=\""))
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_global_transition_is_drawn_once() {
    let views = String::from_iter((0..8).map(|n| {
        format!("<view-state id='s{n}'><transition on='next' to='s{}'/></view-state>", (n + 1) % 8)
    }));
    let svg = draw_one(
        "",
        &format!(
            "{views}<end-state id='out'/><global-transitions><transition on='quit' to='out'/></global-transitions>"
        ),
    );
    assert_eq!(svg.matches(r#"data-to="out""#).count(), 1);
    assert!(svg.contains(r#"data-from="*" data-to="out""#) && svg.contains(">any state<"));
}

#[test]
fn many_ways_out_do_not_make_it_wide() {
    let ends = String::from_iter(
        (0..40).map(|n| format!("<end-state id='SomeLongOutcome{n}'/><end-state id='Unused{n}'/>")),
    );
    let globals = String::from_iter(
        (0..40).map(|n| format!("<transition on='SomeLongOutcome{n}' to='SomeLongOutcome{n}'/>")),
    );
    let svg = draw_one(
        "",
        &format!("<view-state id='a'/>{ends}<global-transitions>{globals}</global-transitions>"),
    );
    assert!(number(&svg, "width") < 800.0);
    assert_eq!((svg.matches("data-from").count(), svg.matches("data-state").count()), (40, 82));
}

#[test]
fn subflows_open_on_demand() {
    let sub = "<subflow-state id='deeper' subflow='leaf'><transition to='again'/></subflow-state>
        <subflow-state id='again' subflow='sub'><transition to='ok'/></subflow-state><end-state id='ok'/>";
    let flows = [("main", "", CALLER), ("sub", "", sub), ("leaf", "", "<end-state id='e'/>")];
    let named =
        |names: &[&str]| draw(&flows, Open::Named(names.iter().map(|&name| name.into()).collect()));
    let states = |svg: skep_flow::Result<String>| svg.unwrap().matches("data-state").count();
    assert_eq!(states(named(&[])), 2);
    assert_eq!(states(named(&["sub"])), 5);
    assert_eq!(states(named(&["call", "sub#deeper"])), 6);
    assert_eq!(states(draw(&flows, Open::All)), 6);
    assert!(named(&["subb"]).unwrap_err().message.ends_with("did you mean `sub`?"));
}

#[test]
fn an_abstract_flow_and_computed_targets_are_drawn() {
    let body = "<view-state id='a'><transition on='x' to='hook'/><transition on='y' to='#{next}'/></view-state><end-state id='e'/>";
    let svg = draw_one("abstract='true'", body);
    assert_eq!(svg.matches("data-from").count(), 2);
    assert!(
        svg.contains("hook: no state of this flow") && svg.contains("chosen at run time"),
        "{svg}"
    );
    assert!(draw_one("abstract='true'", "").ends_with("</svg>\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn boxes_stay_apart_and_inside(arrows in prop::collection::vec((0..9usize, 0..20usize), 0..30)) {
        let transitions = |from| String::from_iter(
            arrows.iter().filter(|arrow| arrow.0 == from).map(|(_, to)| format!("<transition on='e{to}' to='s{to}'/>")),
        );
        let states = String::from_iter((0..20).map(|n| format!("<view-state id='s{n}'>{}</view-state>", transitions(n + 1))));
        let svg = draw_one("", &format!("{states}<global-transitions>{}</global-transitions>", transitions(0)));
        let boxes = svg.lines().filter(|line| line.contains("<g data-state"));
        let boxes = Vec::from_iter(boxes.map(|line| {
            let rectangle = &line[line.find("<rect").unwrap()..];
            ["x", "y", "width", "height"].map(|attribute| number(rectangle, attribute))
        }));
        prop_assert!(boxes.len() >= 20 && !svg.contains("NaN"));
        for (at, &[x, y, width, height]) in boxes.iter().enumerate() {
            prop_assert!(x > 0.0 && y > 0.0 && x + width < number(&svg, "width") && y + height < number(&svg, "height"));
            let overlaps = |&[left, top, w, h]: &[f32; 4]| x < left + w && left < x + width && y < top + h && top < y + height;
            prop_assert!(!boxes[..at].iter().any(overlaps));
        }
    }
}
