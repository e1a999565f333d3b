//! What a JVM is for, and the Java code that it gets for that.

use serde::{Deserialize, Serialize};

use crate::pack;

/// The programs and sources with which every role warms up, as a pack.
pub(crate) const SAMPLES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/samples.pack"));

/// The class files, by their paths, of the protocols that come with skep. A protocol's template has
/// them loaded already.
pub fn shipped_classes() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    let files = pack::read(include_bytes!(concat!(env!("OUT_DIR"), "/ask.pack")));
    files.into_iter().flatten()
}

/// What a template is warmed for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Run,
    Plugin,
    /// javac.
    Compile,
    /// The Kotlin compiler, whose jar must be the first library.
    Kotlin,
    /// JUnit, which must be among the libraries.
    Test,
    Protocol,
}

impl Role {
    /// The class that has the role's `main`, `warm` and `rehearse` methods.
    pub fn main_class(self) -> &'static str {
        match self {
            Self::Run => "",
            Self::Plugin => "skep.plugin.Main",
            Self::Compile => "skep.compiler.Main",
            Self::Kotlin => "skep.kotlin.Main",
            Self::Test => "skep.tester.Main",
            Self::Protocol => "skep.protocol.Launcher",
        }
    }

    /// The role's class files by their paths, for code that is compiled against them.
    pub fn class_files(self) -> impl Iterator<Item = (&'static str, &'static [u8])> {
        pack::read(self.classes()).into_iter().flatten()
    }

    /// A compiler reads a guest's code and runs none of it. So its cell may serve many jobs.
    pub fn is_compiler(self) -> bool {
        matches!(self, Self::Compile | Self::Kotlin)
    }

    /// The role's classes, as a pack.
    pub(crate) fn classes(self) -> &'static [u8] {
        match self {
            Self::Run => &[],
            Self::Plugin => include_bytes!(concat!(env!("OUT_DIR"), "/plugin.pack")),
            Self::Compile => include_bytes!(concat!(env!("OUT_DIR"), "/compiler.pack")),
            Self::Kotlin => include_bytes!(concat!(env!("OUT_DIR"), "/kotlin.pack")),
            Self::Test => include_bytes!(concat!(env!("OUT_DIR"), "/tester.pack")),
            Self::Protocol => include_bytes!(concat!(env!("OUT_DIR"), "/protocol.pack")),
        }
    }

    /// How often a full warm-up runs the sample programs, on a machine that is not busy.
    pub(crate) fn rounds(self) -> i64 {
        match self {
            // Enough for the JIT to finish with the code that links lambdas.
            Self::Run => 400,
            // Most of their start is the loading of a jar, which fewer rounds make fast.
            Self::Plugin => 133,
            Self::Protocol => 40,
            Self::Test => 1,
            Self::Compile | Self::Kotlin => 0,
        }
    }

    pub(crate) fn jvm_options(self, is_warm: bool) -> &'static [&'static str] {
        match self {
            Self::Run | Self::Plugin => &[],
            Self::Test => &["-ea"],
            // C2's time and memory would come out of a protocol's small share.
            Self::Protocol => &["-XX:TieredStopAtLevel=1"],
            // With both compilers, javac would spend most of its life in slow, profiling code.
            Self::Compile if is_warm => {
                &["-XX:TieredStopAtLevel=1", "-XX:CompileThresholdScaling=0.1", "-Xss8m"]
            }
            // For one job, compiling so eagerly takes as long as javac itself.
            Self::Compile => &["-XX:TieredStopAtLevel=1", "-Xss8m"],
            Self::Kotlin => &[
                "-XX:TieredStopAtLevel=1",
                "-XX:CompileThresholdScaling=0.5",
                "-XX:ReservedCodeCacheSize=128m",
                "-Xss8m",
            ],
        }
    }
}
