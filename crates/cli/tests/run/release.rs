//! What sets a release build apart from one for the tests.

use crate::support::*;

#[test]
fn only_a_debug_build_can_take_a_wall_down() {
    let place = Place::new();
    let mut command = place.command(COLD, "exec", &[]);
    command.env("SKEP_TEST_WITHOUT", "seccomp");
    let ran = place.job(COLD, command, &["true"], b"");
    let has_filter =
        ran.is("ok", 0).report["enforced"].as_array().unwrap().contains(&"seccomp".into());
    assert_eq!(has_filter, release_build().is_some() || !cfg!(debug_assertions));
}
