//! The native methods by which a JVM tells its supervisor how the job ended, and knows its age.

use std::cell::Cell;
use std::sync::OnceLock;
use std::thread::Thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use jni_sys::{JNIEnv, jint, jlong, jobject};
use skep_jail::template::Inside;
use skep_jail::{Note, sys};

use crate::vm::{Argument, LAUNCHER, STATE, Thrown, Vm, WARM_UP};
use crate::{channels, hotspot, identity, launch, pages};

/// Set in a cell, once it is confined.
pub static INSIDE: OnceLock<Inside> = OnceLock::new();
/// Set when the job arrives.
static FINISH: OnceLock<Finish> = OnceLock::new();
/// Set just before the job's main method is called.
static STARTED: OnceLock<(Instant, SystemTime)> = OnceLock::new();
/// The thread in [`await_job`].
static WAITER: OnceLock<Thread> = OnceLock::new();

/// The pages that a rehearsal had touched when its job ended.
static SMALLEST_JOB: OnceLock<Vec<u8>> = OnceLock::new();

/// How a job ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    /// As soon as the shutdown hooks have run.
    Promptly,
    /// When the JVM has shut down and the process has exited.
    Fully,
    /// With the list of pages that it touched.
    Rehearsal,
}

thread_local! {
    /// The exit code, in the thread that shuts the JVM down after the main method.
    static EXIT_CODE: Cell<Option<u8>> = const { Cell::new(None) };
}

pub fn bind(vm: &Vm) -> Result<(), Thrown> {
    channels::bind(vm)?;
    let launcher = vm.class(LAUNCHER)?;
    // SAFETY: these are classes, and each function fits its signature.
    unsafe {
        vm.bind(launcher, c"noteOutOfMemory", c"()V", note_out_of_memory as _)?;
        vm.bind(launcher, c"hooksHaveRun", c"()V", hooks_have_run as _)?;
        vm.bind(vm.class(c"java/lang/Shutdown")?, c"halt0", c"(I)V", halt as _)
    }
}

/// Binds what warming up needs, and makes a fork's age count from its job.
pub fn bind_in_template(vm: &Vm) -> Result<(), Thrown> {
    let name = [Argument::Text("sun.management.VMManagementImpl")];
    let management = vm.call(STATE, c"find", c"(Ljava/lang/String;)Ljava/lang/Class;", &name)?;
    // SAFETY: these are classes or null, and each function fits its signature.
    unsafe {
        vm.bind(vm.class(WARM_UP)?, c"release", c"([B)V", release as _)?;
        vm.bind(vm.class(WARM_UP)?, c"addressOf", c"([B)J", address_of as _)?;
        vm.bind(management, c"getUptime0", c"()J", uptime as _)?;
        vm.bind(management, c"getStartupTime", c"()J", start_time as _)
    }
}

/// Waits at most so long for a job to start, and says whether one has come.
pub fn await_job(patience: Duration) -> bool {
    WAITER.get_or_init(std::thread::current);
    if STARTED.get().is_none() {
        std::thread::park_timeout(patience);
    }
    has_job()
}

/// Waits until a job's main method is about to be called, and says when that was.
pub fn await_start() -> Instant {
    STARTED.wait().0
}

pub fn has_job() -> bool {
    FINISH.get().is_some()
}

/// Runs a job on the main thread, to the end of the process. `loaded` is called before any of the
/// guest's code.
pub fn run(vm: Vm, job: &[u8], finish: Finish, loaded: impl FnOnce(&Vm)) -> ! {
    let (note, code) = match begin(&vm, job, finish, loaded) {
        Ok(()) => (launch::RETURNED, 0),
        Err(Thrown) => (launch::THREW, 1),
    };
    INSIDE.wait().note(note);
    EXIT_CODE.set(Some(code));
    if code == 0 {
        let _ = vm.call(LAUNCHER, c"finishIfAlone", c"()V", &[]);
    }
    vm.shut_down();
    std::process::exit(code.into())
}

/// Runs one of a compiler's jobs, after which the JVM can take another.
pub fn run_and_stay(vm: &Vm, job: &[u8]) -> Result<(), Thrown> {
    vm.scoped(|| begin(vm, job, Finish::Promptly, |_| ()))?;
    INSIDE.wait().note(Note { kind: Note::FINISHED, value: 0 });
    Ok(())
}

/// Runs a trusted job and then `more`, and answers the keeper with the pages that they touched.
pub fn rehearse(
    vm: &Vm,
    job: &[u8],
    more: impl FnOnce() -> Result<(), Thrown>,
) -> Result<(), Thrown> {
    begin(vm, job, Finish::Rehearsal, |_| ())?;
    vm.call(LAUNCHER, c"finishIfAlone", c"()V", &[])?;
    SMALLEST_JOB.get_or_init(pages::touched);
    more().map(|()| finish(0))
}

fn begin(vm: &Vm, job: &[u8], finish: Finish, loaded: impl FnOnce(&Vm)) -> Result<(), Thrown> {
    FINISH.get_or_init(|| finish);
    // Loading the main class hashes some objects that the guest can reach.
    identity::restart(vm);
    let main = vm.prepare(job)?;
    loaded(vm);
    mark_start(vm);
    vm.run_main(main)
}

/// From here on the JVM's age counts, and its identity hashes are those of any other start.
pub fn mark_start(vm: &Vm) {
    STARTED.get_or_init(|| (Instant::now(), SystemTime::now()));
    if let Some(waiter) = WAITER.get() {
        waiter.unpark();
    }
    identity::restart(vm);
}

/// Returns only if the JVM is to shut down in full.
fn finish(code: u8) {
    match FINISH.get() {
        Some(Finish::Promptly) => {
            INSIDE.wait().note(Note { kind: Note::FINISHED, value: code });
            // Tearing the process down now would only delay the supervisor. The keeper does it.
            loop {
                std::thread::park();
            }
        }
        Some(Finish::Rehearsal) => {
            let primer = pages::primer(SMALLEST_JOB.get_or_init(pages::touched), &pages::touched());
            let _ = INSIDE.wait().socket.send(&primer, &[]);
            sys::exit(0)
        }
        Some(Finish::Fully) | None => {}
    }
}

extern "system" fn note_out_of_memory(_: *mut JNIEnv, _: jobject) {
    if let Some(inside) = INSIDE.get() {
        inside.note(launch::OUT_OF_MEMORY);
    }
}

/// After `System.exit`, the code comes with `halt` instead.
extern "system" fn hooks_have_run(_: *mut JNIEnv, _: jobject) {
    if let Some(code) = EXIT_CODE.get() {
        finish(code);
    }
}

extern "system" fn halt(_: *mut JNIEnv, _: jobject, code: jint) {
    finish(code as u8);
    // SAFETY: HotSpot exports this function, which is what the JDK's own `halt0` calls.
    if let Ok(halt) = unsafe { hotspot::function::<extern "system" fn(jint)>(c"JVM_Halt") } {
        halt(code);
    }
    sys::exit(code)
}

extern "system" fn release(env: *mut JNIEnv, _: jobject, zeros: jobject) {
    // SAFETY: the array stays where it is between the two calls, and reads as zeros afterwards too.
    unsafe {
        let length = ((**env).v1_2.GetArrayLength)(env, zeros) as usize;
        let start = ((**env).v1_2.GetPrimitiveArrayCritical)(env, zeros, std::ptr::null_mut());
        let page = rustix::param::page_size();
        let skipped = start.align_offset(page).min(length);
        let whole = (length - skipped) / page * page;
        let _ =
            rustix::mm::madvise(start.byte_add(skipped), whole, rustix::mm::Advice::LinuxDontNeed);
        ((**env).v1_2.ReleasePrimitiveArrayCritical)(env, zeros, start, jni_sys::JNI_ABORT);
    }
}

extern "system" fn address_of(env: *mut JNIEnv, _: jobject, array: jobject) -> jlong {
    // SAFETY: the array is given back untouched, and its address is only a number afterwards.
    unsafe {
        let start = ((**env).v1_2.GetPrimitiveArrayCritical)(env, array, std::ptr::null_mut());
        ((**env).v1_2.ReleasePrimitiveArrayCritical)(env, array, start, jni_sys::JNI_ABORT);
        start.addr() as jlong
    }
}

extern "system" fn uptime(_: *mut JNIEnv, _: jobject) -> jlong {
    STARTED.get().map_or(0, |(started, _)| started.elapsed().as_millis() as jlong)
}

extern "system" fn start_time(_: *mut JNIEnv, _: jobject) -> jlong {
    STARTED
        .get()
        .and_then(|(_, started)| started.duration_since(UNIX_EPOCH).ok())
        .map_or(0, |since| since.as_millis() as jlong)
}
