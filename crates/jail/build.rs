//! Lets tests take walls down, and keeps that code out of every release build.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(inject_faults)");
    // Any crate of a build can turn a feature on, so the feature alone does not decide.
    let is_wanted = env::var_os("CARGO_FEATURE_FAULT_INJECTION").is_some();
    if is_wanted && env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        println!("cargo::rustc-cfg=inject_faults");
    }
}
