//! Readies a JVM to run without the system calls that a rewound cell forbids.
//!
//! The guest's classes are loaded ahead, so that a job opens no file, and its call sites
//! are prepared, so that not every job links them.

use std::ffi::CString;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use jni_sys::{JNIEnv, jmethodID, jobject, jvalue};
use rustix::time::ClockId;

use crate::vm::{Argument, Thrown, Vm, jni};
use crate::warm_up::cpu_time;
use crate::{headroom, hotspot};

static LAMBDAS: OnceLock<Lambdas> = OnceLock::new();

#[derive(Clone, Copy)]
struct Lambdas {
    /// `SkepCallSites`, and its method `take`.
    class: jobject,
    take: jmethodID,
    in_archive: extern "system" fn(
        *mut JNIEnv,
        jobject,
        jobject,
        jobject,
        jobject,
        jobject,
        jobject,
    ) -> jobject,
}

// SAFETY: these are a global reference and an id, which JNI lets any thread use.
unsafe impl Send for Lambdas {}
// SAFETY: as above.
unsafe impl Sync for Lambdas {}

/// `class_path` is the guest's own.
pub fn prepare(vm: &Vm, class_path: &[String]) -> io::Result<()> {
    let load = || {
        let class_path = [Argument::Text(&class_path.join(":"))];
        vm.call(c"sun/launcher/SkepPreload", c"load", c"(Ljava/lang/String;)V", &class_path)?;
        // SAFETY: this is a class, and the function fits the signature.
        unsafe { vm.bind(vm.class(c"java/io/FileDescriptor")?, c"close0", c"()V", close as _) }?;
        // In a JDK that asks its archive otherwise, each job makes its lambdas' classes again.
        bind_lambdas(vm).unwrap_or_else(|thrown| vm.clear(thrown));
        Ok(())
    };
    load().map_err(|thrown| io::Error::other(vm.describe(thrown)))?;
    // Stopping compiled code takes a signal, and once this interval had passed every job would.
    if let Some(interval) = hotspot::flag(c"GuaranteedSafepointInterval") {
        interval.store(0, SeqCst);
    }
    await_compilers();
    headroom::commit_ahead()
}

/// Has the JDK ask `SkepCallSites` for the class of a lambda, before it asks its archive.
fn bind_lambdas(vm: &Vm) -> Result<(), Thrown> {
    const TYPE: &str = "Ljava/lang/invoke/MethodType;";
    let signature = |body: &str| {
        let parameters = format!("Ljava/lang/Class;Ljava/lang/String;{TYPE}{TYPE}L{body};{TYPE}");
        CString::new(format!("({parameters})Ljava/lang/Class;")).unwrap_or_default()
    };
    let (class, take) = (vm.class(c"sun/launcher/SkepCallSites")?, signature("java/lang/Object"));
    // SAFETY: the names end in NUL, and both functions have the type of the JDK's native method.
    unsafe {
        let Ok(in_archive) = hotspot::function(c"JVM_LookupLambdaProxyClassFromArchive") else {
            return Ok(());
        };
        let take = jni!(vm, GetStaticMethodID, class.0, c"take".as_ptr(), take.as_ptr())?;
        let class = jni!(vm, NewGlobalRef, class.0)?;
        LAMBDAS.get_or_init(|| Lambdas { class, take, in_archive });
        let archive = vm.class(c"java/lang/invoke/LambdaProxyClassArchive")?;
        let signature = signature("java/lang/invoke/MemberName");
        vm.bind(archive, c"findFromArchive", &signature, find_lambda as _)
    }
}

extern "system" fn find_lambda(
    env: *mut JNIEnv,
    _: jobject,
    caller: jobject,
    name: jobject,
    factory: jobject,
    method: jobject,
    body: jobject,
    dynamic: jobject,
) -> jobject {
    let Lambdas { class, take, in_archive } = *LAMBDAS.wait();
    let arguments = [caller, name, factory, method, body, dynamic].map(|l| jvalue { l });
    // SAFETY: the arguments fit the method. If it throws, the JVM ignores the result.
    unsafe {
        let found = ((**env).v1_2.CallStaticObjectMethodA)(env, class, take, arguments.as_ptr());
        match found.is_null() && !((**env).v1_2.ExceptionCheck)(env) {
            true => in_archive(env, caller, name, factory, method, body, dynamic),
            false => found,
        }
    }
}

/// What the JIT has not finished by the snapshot, it would begin again in every job.
fn await_compilers() {
    let by_others =
        || cpu_time(ClockId::ProcessCPUTime).saturating_sub(cpu_time(ClockId::ThreadCPUTime));
    for _ in 0..30 {
        let before = by_others();
        std::thread::sleep(Duration::from_millis(1));
        if by_others().saturating_sub(before) < Duration::from_micros(100) {
            return;
        }
    }
}

/// `FileDescriptor.close0`. The JDK's own puts `/dev/null` in the place of a standard stream, which
/// Java code cannot reach afterwards anyway.
extern "system" fn close(env: *mut JNIEnv, descriptor: jobject) {
    // SAFETY: the JVM passes the calling thread's `env` and a `FileDescriptor`, which has this
    // field and owns the descriptor in it.
    unsafe {
        let jni = &(**env).v1_2;
        let class = (jni.GetObjectClass)(env, descriptor);
        let field = (jni.GetFieldID)(env, class, c"fd".as_ptr(), c"I".as_ptr());
        let fd = (jni.GetIntField)(env, descriptor, field);
        (jni.SetIntField)(env, descriptor, field, -1);
        if fd > libc::STDERR_FILENO {
            libc::close(fd);
        }
    }
}
