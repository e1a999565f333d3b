//! The walls that are up: all of them, except in a build for skep's own tests.

use serde::{Deserialize, Serialize};

/// Which walls a cell has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub enum Isolation {
    /// Namespaces, Landlock and seccomp.
    #[default]
    Namespaces,
    /// For containers: Landlock and seccomp, and the gate in place of namespaces.
    Landlock,
}

#[derive(Clone, Copy)]
pub enum Wall {
    Namespaces,
    Landlock,
    Seccomp,
    Cgroups,
}

/// Names the walls to take down, in a debug build with the `fault-injection` feature.
pub const VARIABLE: &str = "SKEP_TEST_WITHOUT";

/// The value of [`VARIABLE`] that this build obeys.
pub fn taken_down() -> Option<&'static str> {
    static VALUE: std::sync::OnceLock<Option<String>> = std::sync::OnceLock::new();
    if !cfg!(inject_faults) {
        return None;
    }
    VALUE.get_or_init(|| std::env::var(VARIABLE).ok()).as_deref()
}

impl Wall {
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seccomp => "seccomp",
            Self::Cgroups => "cgroups",
        }
    }

    pub fn is_up(self) -> bool {
        !taken_down().is_some_and(|names| names.contains(self.name()))
    }
}
