//! A JVM's life in a template and its forks, or alone in a cold cell. Both end in [`start`].
//!
//! The process's first thread is never a Java thread, so it is the one that can fork.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rustix::rand::{GetRandomFlags, getrandom};
use rustix::time::{ClockId, clock_gettime};
use skep_jail::template::{Inside, Prime, Revival, Socket, Template};
use skep_jail::{Error, Failure, Step, sys};

use crate::natives::{self, Finish, INSIDE};
use crate::vm::{Argument, LAUNCHER, STATE, Thrown, Vm, WARM_UP};
use crate::{Launch, Role, Spec, channels, hotspot, launch, pack, pages, park};

const SAMPLES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/samples.pack"));
/// The main thread's stack holds our frames and its thread-local storage too.
const OWN_STACK: usize = 64 << 10;

/// A debug build runs each sample of a warm-up only once or twice. Its forks are slower and no
/// different, and the tests, which start many templates, take a fraction of the time.
const IS_BRIEF: bool = cfg!(debug_assertions);
/// A spare that has waited this long is on a machine with time to prepare it further. That takes
/// more CPU time than all the rest of a short job.
const LINGERING: Duration = Duration::from_millis(100);
/// It stops when it has had to wait for a processor this much longer than it has worked.
const CROWDED: Duration = Duration::from_millis(1);

/// Made before parking, for a fork to read its [`PRIME`] into.
static BUFFER: Mutex<Option<&'static mut [u8]>> = Mutex::new(None);
static PRIME: OnceLock<Prime> = OnceLock::new();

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

/// Returns in a fork, whose main thread is then waiting for its job.
fn warm(template: &Template, spec: Spec, libs: Vec<PathBuf>) -> Result<(), Error> {
    let (warmed, is_warm) = mpsc::channel();
    let keeps_ids = template.has_namespaces;
    spawn_main(spec, move |spec| {
        let (vm, first_directory) = (boot(&spec), std::env::current_dir()?);
        let booted = Instant::now();
        let vm = vm.and_then(|vm| {
            warm_up(&vm, &spec, &libs).map_err(|thrown| vm.describe(thrown)).map(|()| vm)
        });
        let id_offsets = hotspot::thread_id_offsets().filter(|_| !keeps_ids);
        let vm = vm.and_then(|vm| match keeps_ids || id_offsets.is_some() {
            true => Ok(vm),
            false => Err("this JVM does not tell where it keeps a thread's id".into()),
        });
        let _ = warmed.send(vm.as_ref().map(|_| booted).map_err(String::clone));
        INSIDE.wait();
        let vm = vm.map_err(io::Error::other)?;
        if let Some([os_thread, id]) = id_offsets {
            let words =
                [os_thread, id, rustix::thread::gettid().as_raw_pid().into()].map(Argument::Long);
            vm.call(STATE, c"setThreadId", c"(JJJ)V", &words)
                .map_err(|thrown| io::Error::other(vm.describe(thrown)))?;
        }
        resume(vm, &spec, &first_directory)
    })
    .step("start the JVM's main thread")?;
    let booted = is_warm
        .recv()
        .unwrap_or_else(|_| Err("the JVM's main thread failed".into()))
        .map_err(Error::Refused)?;
    await_compilers();
    if !IS_BRIEF {
        shed_memory(booted);
    }
    *BUFFER.lock().unwrap_or_else(PoisonError::into_inner) =
        Some(vec![0; pages::MAX_PRIMER_BYTES + 16].leak());
    let files = park::park_others(template.own_fd())?;
    let threads = if keeps_ids { revive::<true> } else { revive::<false> };
    let inside = template.serve(Revival { keep_pid: true, files: &files, threads });
    INSIDE.get_or_init(|| inside);
    park::release();
    if let Prime::Prepare(primer) = PRIME.wait() {
        std::thread::sleep(LINGERING);
        let (started, before) = (Instant::now(), used(ClockId::ThreadCPUTime));
        let is_alone = || started.elapsed() < (used(ClockId::ThreadCPUTime) - before) * 2 + CROWDED;
        pages::populate(pages::parts(primer).1, || !natives::has_job() && is_alone());
    }
    Ok(())
}

fn cold(template: &Template, spec: Spec) -> io::Result<()> {
    let inside = template.serve(Revival::NONE);
    let inside = INSIDE.get_or_init(|| inside);
    inside.socket.send(&Vec::<u8>::new(), &[])?;
    // The JVM starts only now, when there is a supervisor to carry what it may print.
    let job = receive_job(inside)?;
    inside.note(launch::BOOTING);
    spawn_main(spec, move |spec| {
        let vm = boot(&spec).inspect_err(|error| eprintln!("{error}")).map_err(io::Error::other)?;
        inside.limit_threads()?;
        inside.note(launch::BOOTED);
        start(vm, &spec, &job, None)
    })
}

fn spawn_main(
    spec: Spec,
    main: impl FnOnce(Spec) -> io::Result<()> + Send + 'static,
) -> io::Result<()> {
    let thread = std::thread::Builder::new().stack_size(spec.stack().saturating_add(OWN_STACK));
    thread.spawn(|| main(spec).unwrap_or_else(|_| sys::exit(125))).map(drop)
}

fn boot(spec: &Spec) -> Result<Vm, String> {
    let vm = Vm::create(spec)?;
    set_variable("LC_ALL", None);
    let role = [Argument::Bytes(spec.role.classes())];
    let installed =
        natives::bind(&vm).and_then(|()| vm.call(LAUNCHER, c"install", c"([B)V", &role));
    installed.map_err(|thrown| vm.describe(thrown))?;
    Ok(vm)
}

fn warm_up(vm: &Vm, spec: &Spec, libs: &[PathBuf]) -> Result<(), Thrown> {
    // What the samples print is of no interest. Errors still reach the keeper.
    let _ = std::fs::File::options().write(true).open("/dev/null").map(rustix::stdio::dup2_stdout);
    natives::bind_in_template(vm)?;
    let _eager = hotspot::Eagerness::begin();
    if IS_BRIEF {
        vm.call(WARM_UP, c"beBrief", c"()V", &[])?;
    }
    let mut names = Vec::new();
    // javac reads libraries, and runs none.
    let libs = libs.iter().filter(|_| spec.role != Role::Compile);
    libs.for_each(|lib| pack::write(&mut names, &lib.to_string_lossy(), &[]));
    let rounds = Argument::Long(if IS_BRIEF { 1 } else { spec.role.rounds() });
    let arguments = [
        Argument::Text(spec.role.main_class()),
        rounds,
        Argument::Bytes(SAMPLES),
        Argument::Bytes(&names),
    ];
    vm.call(WARM_UP, c"warm", c"(Ljava/lang/String;J[B[B)V", &arguments).map(drop)
}

/// Waits for the JIT's queue to drain, or every fork would compile the same methods again.
fn await_compilers() {
    let used = || used(ClockId::ProcessCPUTime);
    for _ in 0..200 {
        let before = used();
        std::thread::sleep(Duration::from_millis(50));
        if used() - before < Duration::from_micros(500) {
            return;
        }
    }
}

fn used(clock: ClockId) -> Duration {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default()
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
fn resume(vm: Vm, spec: &Spec, first_directory: &Path) -> io::Result<()> {
    let inside = INSIDE.wait();
    let failed = |thrown| io::Error::other(vm.describe(thrown));
    inside.limit_threads()?;
    let mut seeds = [[0; 8]; 2];
    getrandom(seeds.as_flattened_mut(), GetRandomFlags::empty())?;
    let seeds = seeds.map(|seed| Argument::Long(i64::from_ne_bytes(seed)));
    vm.call(STATE, c"reseed", c"(JJ)V", &seeds).map_err(failed)?;
    let directory = std::env::current_dir()?;
    let directory = directory.to_str().filter(|_| directory != first_directory);
    if let Prime::Rehearse = PRIME.wait() {
        if let Some(directory) = directory {
            let path = [Argument::Text(directory)];
            vm.call(STATE, c"setWorkingDirectory", c"(Ljava/lang/String;)V", &path)
                .map_err(failed)?;
        }
        let arguments = [Argument::Text(spec.role.main_class()), Argument::Bytes(SAMPLES)];
        let job = vm.call(WARM_UP, c"rehearsal", c"(Ljava/lang/String;[B)[B", &arguments);
        let job = job.and_then(|job| vm.bytes(job)).map_err(failed)?;
        let more = || match spec.role {
            // Its first job is of the usual size already.
            Role::Compile => Ok(()),
            _ => {
                vm.call(WARM_UP, c"rehearseMore", c"(Ljava/lang/String;[B)V", &arguments).map(drop)
            }
        };
        return natives::rehearse(&vm, &job, more).map_err(failed);
    }
    inside.socket.send(&Vec::<u8>::new(), &[])?;
    let job = receive_job(inside)?;
    start(vm, spec, &job, directory)
}

fn receive_job(inside: &Inside) -> io::Result<Launch> {
    let (job, descriptors) = inside.socket.receive::<Launch>()?;
    channels::join(&job.channels, descriptors)?;
    Ok(job)
}

/// `directory` is the working directory, if it is not the one in which the JVM started.
fn start(vm: Vm, spec: &Spec, job: &Launch, directory: Option<&str>) -> io::Result<()> {
    skep_jail::program::redirect(job.input.as_deref(), job.merge_streams)?;
    for (name, value) in &job.env {
        set_variable(name, Some(value));
    }
    let finish = if job.full_exit { Finish::Fully } else { Finish::Promptly };
    natives::run(vm, &job.encode(&spec.libs, directory), finish)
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
