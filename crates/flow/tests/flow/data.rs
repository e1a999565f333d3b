//! The values that steps bind, as the checker sees them.

use crate::{check, ctl, ltl};

const DELETION: &str = "<view-state id='list'>
      <transition on='ask' to='sure'><skep:request path='/item/{id}' bind='id'/></transition>
      <transition on='skip' to='sure'><skep:request path='/skip'/></transition></view-state>
    <view-state id='sure'>
      <transition on='yes' to='list'><skep:request method='POST' path='/item/{id}'/>
        <skep:set property='id' value='false'/></transition></view-state>";

#[test]
fn a_step_that_repeats_a_value_comes_after_the_step_that_binds_it() {
    let holds = |flow: &str, specs| check(&[("f", "", flow)], specs).unwrap().specs[0].holds;
    let asked = || ltl("G (event = yes -> Y (event != yes S event = ask))");
    assert!(holds(DELETION, asked()));
    assert!(!holds(
        &DELETION.replace("'POST' path='/item/{id}'", "'POST' path='/item/*'"),
        asked()
    ));
    assert!(holds(DELETION, ctl("AG (event = ask -> id) & AG (state = list -> !id)")));
    assert!(!holds(DELETION, ctl("AG (state = sure -> id)")));
}

#[test]
fn a_slip_in_a_placeholder_is_an_error_with_its_line() {
    for (from, to, expected) in [
        (
            "'POST' path='/item/{id}'",
            "'POST' path='/item/{di}'",
            ":6: error: no step gives {di} a value",
        ),
        ("bind='id'", "bind='item'", "binds `item`, but has no {item}"),
        ("{id}' bind", "{id}.json' bind", "{NAME} is a whole segment"),
        ("{id}' bind", "{id...}' bind", "cannot have a list"),
        ("value='false'", "value='true'", ":7: error: only bind=\"id\" gives"),
        ("bind='id'/>", "bind='id'/><skep:request path='/b'/>", "must bind the same names"),
        ("<view-state", "<skep:property name='id'/><view-state", "names both a property"),
        ("<view-state", "<skep:pass path='/a/{id}'/><view-state", "write * for any segment"),
    ] {
        let said = match check(&[("f", "", &DELETION.replacen(from, to, 1))], ctl("TRUE")) {
            Ok(report) => report.to_string(),
            Err(error) => error.to_string(),
        };
        assert!(said.contains(expected), "{said}");
    }
}
