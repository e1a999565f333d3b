//! A JVM's life in a template and its forks, or alone in a cold cell.
//!
//! The process's first thread is never a Java thread, so it is the one that can fork. A second
//! thread is the JVM's main thread, which runs the job from the same frame whether warm or cold.

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rustix::rand::{GetRandomFlags, getrandom};
use rustix::time::ClockId;
use skep_jail::template::{Inside, Prime, Revival, Socket, Template};
use skep_jail::{Error, Failure, Note, Step, sys};

use crate::launch::Launch;
use crate::natives::{self, Finish, INSIDE};
use crate::role::Role;
use crate::spec::Spec;
use crate::vm::{Argument, LAUNCHER, STATE, Thrown, Vm};
use crate::warm_up::{self, cpu_time};
use crate::{archive, channels, hotspot, identity, pages, park, rewind};

/// The main thread's stack holds our frames and its thread-local storage too.
const OWN_STACK: usize = 64 << 10;
/// A spare that has waited this long is on a machine with time to prepare it further. That takes
/// more CPU time than all the rest of a short job.
const LINGERING: Duration = Duration::from_millis(100);
/// It stops when it has had to wait for a processor this much longer than it has worked.
const CROWDED: Duration = Duration::from_millis(1);

/// The optimising compiler waits until a job is this old. A shorter one would end before it gained
/// from that work, which takes a quarter of the processors' time when jobs are queueing.
const SHORT_JOB: Duration = Duration::from_millis(15);

/// Made before parking, for a fork to read its [`PRIME`] into.
static BUFFER: Mutex<Option<&'static mut [u8]>> = Mutex::new(None);
static PRIME: OnceLock<Prime> = OnceLock::new();

/// A JVM in a cell, with its job.
struct Ready {
    vm: Vm,
    job: Launch,
    /// The working directory, if it is not the one in which the JVM started.
    directory: Option<String>,
}

/// What brings the main thread to that point.
type Start = Box<dyn FnOnce(&Spec) -> io::Result<Ready> + Send>;

/// Runs a template for `spec`. `libs` are its libraries with all that their manifests name.
pub fn host(template: &Template, spec: Spec, libs: Vec<PathBuf>) -> ! {
    // The JVM takes the encoding of file names and arguments from the locale.
    set_variable("LC_ALL", Some("C.UTF-8"));
    set_variable("TZ", spec.time_zone.as_deref());
    match template.is_warm {
        true => warm(template, spec, libs).unwrap_or_else(|error| template.fail(error)),
        false => cold(template, spec).unwrap_or_else(|_| sys::exit(125)),
    }
    sys::mask_signals(true);
    loop {
        std::thread::park();
    }
}

fn cold(template: &Template, spec: Spec) -> io::Result<()> {
    let (file, archive) = archive::open(&spec).unzip();
    let inside = template.serve(Revival { files: file.as_slice(), ..Revival::NONE });
    let inside = INSIDE.get_or_init(|| inside);
    // The JVM starts only after this, when there is a supervisor to carry what it may print.
    let job = await_first_job(inside)?;
    inside.note(Note::BOOTING);
    let start = move |spec: &Spec| {
        let (vm, _) = boot(spec, false, archive)
            .inspect_err(|why| eprintln!("{why}"))
            .map_err(io::Error::other)?;
        inside.limit_threads()?;
        inside.note_booted()?;
        Ok(Ready { vm, job, directory: None })
    };
    spawn_main(spec, Box::new(start))
}

/// Returns in a fork, whose main thread is then waiting for its job.
fn warm(template: &Template, spec: Spec, libs: Vec<PathBuf>) -> Result<(), Error> {
    let (warmed, is_warm) = mpsc::channel();
    let (keeps_ids, kind) = (template.has_own_view, spec.warm_up);
    let start = move |spec: &Spec| {
        let first_directory = std::env::current_dir()?;
        let prepared = boot_template(spec, &libs, keeps_ids);
        let _ = warmed.send(prepared.as_ref().map(|(_, booted)| *booted).map_err(String::clone));
        // The thread is parked here, and goes on only in a fork.
        INSIDE.wait();
        resume(prepared.map_err(io::Error::other)?.0, spec, first_directory, keeps_ids)
    };
    spawn_main(spec, Box::new(start)).step("start the JVM's main thread")?;
    let booted = is_warm.recv().unwrap_or_else(|_| Err("the JVM's main thread failed".into()));
    warm_up::await_idle(kind, booted.map_err(Error::Refused)?);

    *BUFFER.lock().unwrap_or_else(PoisonError::into_inner) =
        Some(vec![0; pages::MAX_PRIMER_BYTES + 16].leak());
    let thresholds = hotspot::Thresholds::out_of_reach();
    let files = park::park_others(template.own_fd())?;
    let threads = if keeps_ids { revive::<true> } else { revive::<false> };
    let inside = template.serve(Revival { keep_pid: true, files: &files, threads });
    INSIDE.get_or_init(|| inside);
    park::release();
    if let Prime::Prepare(primer) = PRIME.wait() {
        // A cell that rewinds allows none of the calls that this makes.
        if !natives::await_job(LINGERING) {
            prepare_further(primer);
        }
    }
    std::thread::sleep(SHORT_JOB.saturating_sub(natives::await_start().elapsed()));
    drop(thresholds);
    Ok(())
}

/// Copies the pages that larger jobs write, until a job comes or others want the processor.
fn prepare_further(primer: &[u8]) {
    let (started, before) = (Instant::now(), cpu_time(ClockId::ThreadCPUTime));
    let is_alone = || started.elapsed() < (cpu_time(ClockId::ThreadCPUTime) - before) * 2 + CROWDED;
    pages::populate(pages::parts(primer).1, || !natives::has_job() && is_alone());
}

fn spawn_main(spec: Spec, start: Start) -> io::Result<()> {
    let thread = std::thread::Builder::new().stack_size(spec.stack().saturating_add(OWN_STACK));
    let main = move || {
        let _ = start(&spec).and_then(|ready| run(ready, &spec));
        sys::exit(125)
    };
    thread.spawn(main).map(drop)
}

/// Starts the JVM, and says whether its identity hashes are independent of its past.
fn boot(spec: &Spec, is_warm: bool, archive: Option<String>) -> Result<(Vm, bool), String> {
    let vm = Vm::create(spec, is_warm, archive)?;
    set_variable("LC_ALL", None);
    let install = || {
        natives::bind(&vm)?;
        if spec.role == Role::Compile {
            vm.call(STATE, c"openJavac", c"()V", &[])?;
        }
        vm.call(LAUNCHER, c"install", c"([B)V", &[Argument::Bytes(spec.role.classes())])?;
        Ok(())
    };
    install().map_err(|thrown| vm.describe(thrown))?;
    // What a compiler gives does not depend on hashes. A JDK that cannot be bound still runs, cold.
    let bind = || identity::bind(&vm).map_err(|thrown| vm.clear(thrown)) == Ok(true);
    let has_own_hashes = spec.role.is_compiler() || bind();
    Ok((vm, has_own_hashes))
}

/// Starts the JVM and warms it up. Returns it with the time at which it had started.
fn boot_template(spec: &Spec, libs: &[PathBuf], keeps_ids: bool) -> Result<(Vm, Instant), String> {
    let ((vm, has_own_hashes), booted) = (boot(spec, true, None)?, Instant::now());
    if !has_own_hashes {
        return Err("this JVM's forks would have other identity hashes than a cold start".into());
    }
    if !keeps_ids && hotspot::thread_id_offsets().is_none() {
        return Err("this JVM does not tell where it keeps a thread's id".into());
    }
    warm_up::run_samples(&vm, spec, libs).map_err(|thrown| vm.describe(thrown))?;
    Ok((vm, booted))
}

/// A fork's first steps, while it has one thread. With more, each page that it copies would
/// interrupt the other processors.
fn revive<const KEEPS_IDS: bool>(keeper: &Socket) -> Result<(), Failure<'static>> {
    let buffer = BUFFER.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or_default();
    let (prime, _) = keeper.receive_into(buffer).step("hear how to prepare")?;
    if let Prime::Prepare(primer) = PRIME.get_or_init(|| prime) {
        pages::populate(pages::parts(primer).0, || true);
    }
    park::revive(KEEPS_IDS)
}

/// The main thread's first steps in a fork.
fn resume(vm: Vm, spec: &Spec, first_directory: PathBuf, keeps_ids: bool) -> io::Result<Ready> {
    let inside = INSIDE.wait();
    let failed = |thrown: Thrown| io::Error::other(vm.describe(thrown));
    if let Some([os_thread, id]) = (!keeps_ids).then(hotspot::thread_id_offsets).flatten() {
        let words = [os_thread, id, rustix::thread::gettid().as_raw_pid().into()];
        vm.call(STATE, c"setThreadId", c"(JJJ)V", &words.map(Argument::Long)).map_err(failed)?;
    }
    inside.limit_threads()?;
    reseed(&vm)?;
    let directory = std::env::current_dir()?;
    let directory = directory.to_str().filter(|_| directory != first_directory).map(String::from);
    if let Prime::Rehearse = PRIME.wait() {
        if let Some(directory) = &directory {
            let path = [Argument::Text(directory)];
            vm.call(STATE, c"setWorkingDirectory", c"(Ljava/lang/String;)V", &path)
                .map_err(failed)?;
        }
        // This ends the process.
        warm_up::rehearse(&vm, spec).map_err(failed)?;
    }
    Ok(Ready { job: await_first_job(inside)?, vm, directory })
}

/// Gives this fork random numbers of its own.
fn reseed(vm: &Vm) -> io::Result<()> {
    let mut seeds = [[0; 8]; 2];
    getrandom(seeds.as_flattened_mut(), GetRandomFlags::empty())?;
    let seeds = seeds.map(|seed| Argument::Long(i64::from_ne_bytes(seed)));
    let reseeded = vm.call(STATE, c"reseed", c"(JJ)V", &seeds);
    reseeded.map(drop).map_err(|thrown| io::Error::other(vm.describe(thrown)))
}

/// Tells the keeper that the cell is prepared, and waits for a supervisor.
fn await_first_job(inside: &Inside) -> io::Result<Launch> {
    inside.socket.send(&Vec::<u8>::new(), &[])?;
    let (job, descriptors) = inside.socket.receive::<Launch>()?;
    channels::join(&job.channels, descriptors)?;
    Ok(job)
}

/// Returns only if skep itself fails.
fn run(Ready { vm, mut job, directory }: Ready, spec: &Spec) -> io::Result<()> {
    skep_jail::program::redirect(job.input.as_deref(), job.merge_streams)?;
    for (name, value) in &job.env {
        set_variable(name, Some(value));
    }
    if !spec.role.is_compiler() {
        let finish = if job.full_exit { Finish::Fully } else { Finish::Promptly };
        natives::run(vm, &job.encode(spec, directory.as_deref()), finish, |vm| {
            if job.rewinds {
                let loaded = rewind::prepare(vm, &job.class_path);
                let begun = loaded.and_then(|()| INSIDE.wait().await_rewound_job());
                begun.and_then(|()| reseed(vm)).unwrap_or_else(|_| sys::exit(125));
            }
        })
    }
    loop {
        natives::run_and_stay(&vm, &job.encode(spec, directory.as_deref()))
            .map_err(|thrown| io::Error::other(vm.describe(thrown)))?;
        (job, _) = INSIDE.wait().socket.receive()?;
    }
}

fn set_variable(name: &str, value: Option<&str>) {
    // SAFETY: no guest has run, and the JVM's idle threads do not read the environment.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}
