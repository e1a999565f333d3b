//! Formulas as an SMV file has them.

use skep_flow::{Options, Result, Specs};

use crate::{check, ctl, project};

const FLOW: [(&str, &str, &str); 1] = [(
    "f",
    "",
    "<view-state id='login'><transition on='retry' to='login'/><transition on='quit' to='SPEC'/>
       <transition on='ok' to='home'><set name='flowScope.auth' value='true'/></transition></view-state>
     <end-state id='home'/><end-state id='SPEC'/>",
)];

fn read(text: &str) -> Result<Specs> {
    let mut specs = Specs::default();
    specs.read("specs.smv", text).map(|()| specs)
}

fn verdicts(specs: Specs) -> Vec<String> {
    let report = check(&FLOW, specs).unwrap();
    report
        .specs
        .iter()
        .map(|spec| format!("{:?} {} {}", spec.logic, spec.holds, spec.formula))
        .collect()
}

#[test]
fn keywords_comments_and_numbers_are_read() {
    let file = "-- Who gets in?
        SPEC
          AG (state = home  -- the members' page
              -> auth = 1)
        CTLSPEC NAME never := AG auth = 0;
        /-- SPEC FALSE --/
        LTLSPEC F state in {home, SPEC}
        FAIRNESS event != retry";
    assert_eq!(
        verdicts(read(file).unwrap()),
        [
            "Ctl true AG (state = home -> auth = 1)",
            "Ctl false AG auth = 0",
            "Ltl true F state in {home, SPEC}"
        ]
    );
    assert_eq!(verdicts(ctl("SPEC EF state = SPEC;")), ["Ctl true EF state = SPEC"]);
    assert_eq!(verdicts(ctl("LTLSPEC G auth != 1")), ["Ltl false G auth != 1"]);
}

#[test]
fn a_formula_without_a_keyword_takes_a_line() {
    assert_eq!(
        verdicts(
            read("EF auth\r\n\r\nG !auth\n!auth &\nEX auth\n!auth\nU auth\nAG\n(auth | !auth)")
                .unwrap()
        ),
        [
            "Ctl true EF auth",
            "Ltl false G !auth",
            "Ctl true !auth & EX auth",
            "Ltl false !auth U auth",
            "Ctl true AG (auth | !auth)"
        ]
    );
}

#[test]
fn an_invariant_ignores_fairness() {
    let specs =
        read("FAIRNESS state = home\nSPEC AG state != SPEC\nINVARSPEC state != SPEC").unwrap();
    assert_eq!(verdicts(specs), ["Ctl true AG state != SPEC", "Ctl false INVARSPEC state != SPEC"]);
}

#[test]
fn nusmv_gets_constants_that_it_reads() {
    let smv = project(&FLOW, Options::default())
        .unwrap()
        .smv(&read("SPEC EF auth = 1 INVARSPEC auth = 0").unwrap())
        .unwrap();
    assert!(smv.ends_with("CTLSPEC EF auth = (!FALSE)\nINVARSPEC auth = FALSE\n"), "{smv}");
}

#[test]
fn a_slip_has_its_line() {
    for (text, expected) in [
        ("SPEC TRUE\n\nSPEC AG\n  (auth\n & aut)", "specs.smv:5: in `& aut)`, column 3"),
        ("SPEC TRUE\rSPEC auth == 1", "specs.smv:2: in `SPEC auth == 1`, column 11: SMV writes"),
        ("SPEC TRUE\nSPEC\nSPEC TRUE", "specs.smv:2: in `SPEC`, column 1: a formula is missing"),
        ("SPEC EF auth\nEF !auth", "specs.smv:2: in `EF !auth`, column 1: expected the end"),
        ("SPEC auth = 2", "no property or tracked variable `2`"),
        ("INVARSPEC AG auth", "`AG` is temporal"),
        ("MODULE main\nVAR x : boolean;", "give only the formulas"),
    ] {
        let error = read(text).and_then(|specs| check(&FLOW, specs)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
