//! Fixes how many invocations a test must have, where a submission could otherwise decide that.
//!
//! Invocations share their method's points. So a submission that made fewer, as by an enum that
//! lacks a constant, would earn them all without the ones that it fails.

use std::collections::HashSet;

use skep_run::{Blame, Error, Remedy};

use super::plan::{Class, Method, State};
use super::test_set::Placed;

/// The places of the methods whose number of invocations is up to one of the `owed` classes, and
/// is not in the manifest.
pub fn uncounted(classes: &[Class], owed: &HashSet<&str>) -> Vec<(usize, usize)> {
    let is_uncounted = |method: &Method| {
        method.state == State::Due
            && method.invocations.is_none()
            && method.source.counted_by.iter().any(|name| owed.contains(name.as_str()))
    };
    let places = classes.iter().enumerate().flat_map(|(class, Class { methods, .. })| {
        (0..methods.len()).filter(|&at| is_uncounted(&methods[at])).map(move |at| (class, at))
    });
    places.collect()
}

/// Gives those methods the numbers that the solution had. It has no results if there is none.
pub fn count(
    classes: &mut [Class],
    places: &[(usize, usize)],
    of_solution: &[Placed],
) -> Result<(), Error> {
    if let Some((_, test)) = of_solution.iter().find(|(_, it)| it.blame == Some(Blame::Skep)) {
        return Err(Error::Failed(test.message.clone().unwrap_or_default()));
    }
    let mut unknown = Vec::new();
    for &(class, at) in places {
        let results = of_solution.iter().filter(|(place, _)| *place == (class, at));
        let results = Vec::from_iter(results.map(|(_, test)| test));
        let method = &mut classes[class].methods[at];
        // What fails may be only starter code.
        match results.is_empty() || results.iter().any(|test| test.status.is_failure()) {
            true => unknown.push(method.test.name.clone()),
            false => method.invocations = Some(results.len()),
        }
    }
    if unknown.is_empty() {
        return Ok(());
    }
    let problem = format!(
        "a submission decides how many invocations these tests have, and no solution that passes says how many they should:\n  {}\n\
         in grading.toml, give them a [[test]] with the least number, such as invocations = 5",
        unknown.join("\n  "),
    );
    Err(Error::Unmet(problem, Remedy::GiveSolution))
}
