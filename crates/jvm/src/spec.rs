//! Everything that a JVM is started with. Jobs with equal specs share a template.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::arch::DEFAULT_STACK;
use crate::jdk::Jdk;
use crate::role::Role;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub jdk: Jdk,
    pub role: Role,
    /// One of the steps of [`heap_for`].
    pub heap: u64,
    /// The user's options, each in one word. They come after skep's, and so win.
    pub options: Vec<String>,
    /// Trusted jars and folders, which come before the guest's code on the class path.
    pub libs: Vec<PathBuf>,
    /// The `TZ` variable, which a JVM reads only once.
    pub time_zone: Option<String>,
    /// The cell's private temporary directory.
    pub tmp: String,
    pub warm_up: WarmUp,
    /// One of [`FIXED_BY_WARM_UP`] that the guest may set for itself.
    pub own_property: Option<String>,
    /// The folder of [`archive`](crate::archive)s, for a compiler.
    pub archives: Option<PathBuf>,
}

/// How long a template prepares itself before it serves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum WarmUp {
    /// Each sample runs once or twice. Its forks are slower, and otherwise no different.
    Brief,
    Full,
}

/// Room for all that a JVM needs besides its heap, in the smallest cell.
const MIN_OVERHEAD: u64 = 32 << 20;
const MIN_HEAP: u64 = 16 << 20;
pub const MIN_MEMORY: u64 = MIN_HEAP + MIN_OVERHEAD;
/// An empty class path would mean the work directory, which the guest can write.
pub(crate) const NO_LIBRARIES: &str = "/skep/none";
/// A compiler that stays would in time touch all of its young generation, however large.
const MAX_COMPILER_YOUNG: u64 = 64 << 20;

/// The heap for a memory limit: the largest of 16M, 20M, 24M, 28M, 32M, 40M… that leaves a quarter.
pub fn heap_for(memory: u64) -> Option<u64> {
    let room = memory.checked_sub(MIN_OVERHEAD.max(memory / 4)).filter(|&room| room >= MIN_HEAP)?;
    let step = 1 << (room.ilog2() - 2);
    Some(room / step * step)
}

/// Whether the JDK itself may read this property, and keep what it read, before a job arrives.
/// Such a property must be among a spec's options; any other can be set for one job.
pub fn is_read_at_start(name: &str) -> bool {
    const PREFIXES: [&str; 13] = [
        "java.", "javax.", "jdk.", "sun.", "com.sun.", "user.", "file.", "os.", "line.", "path.",
        "native.", "std", "locale.",
    ];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Properties that the JDK reads once, at their first use, and that a warm-up has therefore fixed.
/// A program that sets one for itself is obeyed only by a cold JVM.
pub const FIXED_BY_WARM_UP: [&str; 4] = [
    "java.util.concurrent.ForkJoinPool.common.",
    "java.util.Arrays.useLegacyMergeSort",
    "java.locale.providers",
    "java.net.preferIPv4Stack",
];

impl Spec {
    /// The option for which no template can be made. An agent would run there, outside any cell, and its
    /// state would be in every fork.
    pub fn obstacle_to_forking(&self) -> Option<&str> {
        const AGENTS: [&str; 5] =
            ["-javaagent", "-agentlib", "-agentpath", "-Xrun", "-XX:StartFlightRecording"];
        // These write, or read, what belongs to one job.
        const OWN_FILES: [&str; 7] = [
            "-Xlog",
            "-verbose",
            "-XX:+Print",
            "--module-path",
            "--upgrade-module-path",
            "--patch-module",
            "-Xbootclasspath",
        ];
        let is_obstacle = |option: &&str| {
            AGENTS.iter().chain(&OWN_FILES).any(|prefix| option.starts_with(prefix))
                || option.starts_with("-Djava.system.class.loader")
                || option.starts_with("-Djava.security.manager")
        };
        self.options.iter().map(String::as_str).find(is_obstacle).or(self.own_property.as_deref())
    }

    pub(crate) fn jvm_options(&self, is_warm: bool) -> Vec<String> {
        let libs: Vec<_> = self.libs.iter().map(|lib| lib.to_string_lossy()).collect();
        let class_path = if libs.is_empty() { NO_LIBRARIES.into() } else { libs.join(":") };
        let mut options: Vec<String> = [
            // Its file is a writable shared mapping.
            "-XX:-UsePerfData",
            "-XX:+DisableAttachMechanism",
            // The JVM's own threads must all exist before the guest's are counted.
            "-XX:-UseDynamicNumberOfCompilerThreads",
            "-XX:-UseDynamicNumberOfGCThreads",
            // A fork revives each thread, so their number does not follow the machine's size.
            "-XX:CICompilerCount=2",
            "-XX:-UseContainerSupport",
            "-XX:+UseTransparentHugePages",
            // Standard output is the guest's answer, so the JVM's own messages go to standard error.
            // It would warn of each native method that skep binds, and if huge pages are off.
            "-XX:+DisplayVMOutputToStderr",
            "-Xlog:disable",
            "-Xlog:all=warning,jni+resolve=off,pagesize=off:stderr",
            "-Dsun.java.launcher=SUN_STANDARD",
            "-Dfile.encoding=UTF-8",
            "-Djava.awt.headless=true",
            // The default needs a helper program that the guest would have to be allowed to start.
            "-Djdk.lang.Process.launchMechanism=FORK",
            "-Duser.name=guest",
        ]
        .map(String::from)
        .into();
        options
            .extend(["user.home", "java.io.tmpdir"].map(|name| format!("-D{name}={}", self.tmp)));
        options.push(format!("-Djava.class.path={class_path}"));
        if !self.names_locale() {
            options.extend(["-Duser.language=en", "-Duser.country=US"].map(String::from));
        }
        let has = |wanted: fn(&str) -> bool| self.options.iter().any(|option| wanted(option));
        if !has(|option| option.starts_with("-XX:+Use") && option.ends_with("GC")) {
            // It has no threads of its own to revive, and the cheapest barriers.
            options.extend(["-XX:+UseSerialGC", "-XX:NewRatio=3"].map(String::from));
        }
        if !has(|option| {
            ["-Xmx", "-XX:MaxHeapSize", "-XX:MaxRAM"]
                .iter()
                .any(|prefix| option.starts_with(prefix))
        }) {
            options.extend(["-Xms", "-Xmx"].map(|option| format!("{option}{}", self.heap)));
        }
        // These JDKs move their archive of classes to a random address, which writes most of its pages.
        // That hides it from code inside the JVM. A guest may run native code anyway.
        if (21..=27).contains(&self.jdk.version) && !self.role.is_compiler() {
            let in_place = [
                "+UnlockDiagnosticVMOptions",
                "ArchiveRelocationMode=0",
                "-UnlockDiagnosticVMOptions",
            ];
            options.extend(in_place.map(|option| format!("-XX:{option}")));
        }
        if self.role.is_compiler() {
            options.push(format!("-Xmn{}", self.young_generation()));
        }
        options.extend(self.role.jvm_options(is_warm).iter().map(|&option| option.into()));
        options.extend(self.options.iter().cloned());
        options
    }

    /// Whether the user's options choose the locale, which then does not follow the environment.
    pub(crate) fn names_locale(&self) -> bool {
        let names = ["-Duser.language=", "-Duser.country=", "-Duser.region="];
        self.options.iter().any(|option| names.iter().any(|name| option.starts_with(name)))
    }

    /// The size of the young generation, unless the user's options change it.
    pub(crate) fn young_generation(&self) -> u64 {
        let most = if self.role.is_compiler() { MAX_COMPILER_YOUNG } else { u64::MAX };
        (self.heap / 4).min(most)
    }

    /// The size of the main thread's stack, which is not the JVM's to make.
    pub(crate) fn stack(&self) -> usize {
        let size = |option: &String| {
            let text = option.strip_prefix("-Xss")?.to_ascii_lowercase();
            let shift = ["k", "m", "g"]
                .iter()
                .position(|unit| text.ends_with(unit))
                .map_or(0, |at| 10 * (at + 1));
            text.trim_end_matches(['k', 'm', 'g']).parse::<usize>().ok()?.checked_mul(1 << shift)
        };
        self.jvm_options(false)
            .iter()
            .rev()
            .find_map(size)
            .filter(|&size| size > 0)
            .unwrap_or(DEFAULT_STACK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heap_follows_the_limit_in_steps() {
        let heap = |megabytes: u64| heap_for(megabytes << 20).map(|heap| heap >> 20);
        assert_eq!(
            [47, 48, 64, 125, 128, 256, 1000, 1024].map(heap),
            [None, Some(16), Some(32), Some(80), Some(96), Some(192), Some(640), Some(768)]
        );
    }
}
