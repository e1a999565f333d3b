//! Prepares a template's JVM for forking, and rehearses a job in one of its forks.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::role::SAMPLES;
use crate::spec::{Spec, WarmUp};
use crate::vm::{Argument, Thrown, Vm, WARM_UP};
use crate::{hotspot, natives, pack, pages};

/// Runs the samples, on the JVM's main thread.
pub fn run_samples(vm: &Vm, spec: &Spec, libs: &[PathBuf]) -> Result<(), Thrown> {
    // What the samples print is of no interest. Errors still reach the keeper.
    let _ = std::fs::File::options().write(true).open("/dev/null").map(rustix::stdio::dup2_stdout);
    natives::bind_in_template(vm)?;
    let mut rounds = spec.role.rounds();
    let mut _thresholds = None;
    match spec.warm_up {
        WarmUp::Full => _thresholds = Some(hotspot::Thresholds::lower()),
        WarmUp::Brief => {
            vm.call(WARM_UP, c"beBrief", c"()V", &[])?;
            rounds = rounds.min(1);
        }
    }
    let mut names = Vec::new();
    // A compiler loads only those of its own classes that it needs.
    for lib in libs.iter().filter(|_| !spec.role.is_compiler()) {
        pack::write(&mut names, &lib.to_string_lossy(), &[]);
    }
    let arguments = [
        Argument::Text(spec.role.main_class()),
        Argument::Long(rounds),
        Argument::Long(spec.young_generation() as i64),
        Argument::Bytes(SAMPLES),
        Argument::Bytes(&names),
    ];
    vm.call(WARM_UP, c"warm", c"(Ljava/lang/String;JJ[B[B)V", &arguments)?;
    // No guest runs in a compiler, to see its past or to count on its random numbers.
    if !spec.role.is_compiler() {
        vm.call(WARM_UP, c"prepareForGuests", c"()V", &[])?;
    }
    Ok(())
}

/// Waits until the JVM has no work left that each fork would otherwise repeat.
pub fn await_idle(warm_up: WarmUp, booted: Instant) {
    await_compilers();
    match warm_up {
        WarmUp::Full => shed_memory(booted),
        WarmUp::Brief => keep_freed_memory(),
    }
    pages::make_huge();
}

/// Runs a trusted job in a fork, and tells the keeper which pages it touched.
pub fn rehearse(vm: &Vm, spec: &Spec) -> Result<(), Thrown> {
    let arguments = [Argument::Text(spec.role.main_class()), Argument::Bytes(SAMPLES)];
    let job =
        vm.bytes(vm.call(WARM_UP, c"rehearsal", c"(Ljava/lang/String;[B)[B", &arguments)?)?;
    natives::rehearse(vm, &job, || {
        // A compiler's first job is of the usual size already.
        if !spec.role.is_compiler() {
            vm.call(WARM_UP, c"rehearseMore", c"(Ljava/lang/String;[B)V", &arguments)?;
        }
        Ok(())
    })
}

pub fn cpu_time(clock: ClockId) -> Duration {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default()
}

/// Waits for the JIT's queue to drain, or every fork would compile the same methods again.
fn await_compilers() {
    for _ in 0..200 {
        let before = cpu_time(ClockId::ProcessCPUTime);
        std::thread::sleep(Duration::from_millis(50));
        if cpu_time(ClockId::ProcessCPUTime) - before < Duration::from_micros(500) {
            return;
        }
    }
}

/// HotSpot frees its compilers' scratch memory on a timer. If that is left to the forks, each
/// copies those pages in order to free them, which costs more than a short job.
fn shed_memory(booted: Instant) {
    const PERIOD_MS: u64 = 5000;
    const SLACK_MS: u64 = 100;
    let until_next = PERIOD_MS - booted.elapsed().as_millis() as u64 % PERIOD_MS;
    std::thread::sleep(Duration::from_millis(until_next + SLACK_MS));
    // SAFETY: it has no precondition.
    unsafe { libc::malloc_trim(0) };
}

/// A brief warm-up does not wait for that timer. If its forks gave the scratch memory back to the
/// kernel, that would hide as much of what their jobs use.
fn keep_freed_memory() {
    // SAFETY: it has no precondition.
    unsafe { libc::mallopt(libc::M_TRIM_THRESHOLD, 32 << 20) };
}
