//! Makes identity hashes, and the names of hidden classes, independent of the JVM's past.
//!
//! HotSpot draws each new identity hash from a generator in the thread. The JDK draws from it too,
//! as it loads classes and links lambdas, and a fork has done most of that already. So a `HashSet`
//! of enums would have one order warm and another cold, even from equal seeds.
//!
//! Here `Object.hashCode` is bound to a function that works the hash out from the object:
//!
//! | Object | Its hash follows from |
//! |---|---|
//! | a class | its name |
//! | a hidden class | its host's name, and how many of that host's the thread has defined |
//! | an enum constant | its class's name and its ordinal |
//! | any other | its class's name, the thread's id, and how many of its class that thread has hashed |
//!
//! The function sets the thread's generator so that it gives this hash next, and lets HotSpot do
//! the rest. Optimised code reads a hash that exists from the object, and makes no call.

mod generator;
mod sequence;

use std::ptr::null_mut;
use std::sync::OnceLock;

use jni_sys::{JNIEnv, jboolean, jclass, jfieldID, jint, jmethodID, jobject, jvalue};

use crate::hotspot;
use crate::jvmti::Tools;
use crate::vm::{IDENTITY, Thrown, Vm, jni};
use generator::Generator;

/// Calls a JNI function that throws nothing.
macro_rules! call {
    ($env:expr, $function:ident $(, $argument:expr)*) => {
        ((**$env).v1_2.$function)($env $(, $argument)*)
    };
}

#[rustfmt::skip]
type DefineClass = extern "system" fn(
    *mut JNIEnv, jclass, jobject, jclass, jobject, jobject, jint, jint, jobject, jboolean, jint, jobject,
) -> jclass;

/// The functions behind the JDK's own native methods.
#[derive(Clone, Copy)]
struct Functions {
    hash: extern "system" fn(*mut JNIEnv, jobject) -> jint,
    init_name: extern "system" fn(*mut JNIEnv, jclass) -> jobject,
    is_hidden: extern "system" fn(*mut JNIEnv, jclass) -> jboolean,
    current_thread: extern "system" fn(*mut JNIEnv, jclass) -> jobject,
    define_class: DefineClass,
}

struct Handles {
    jvm: Functions,
    tools: Tools,
    generator: Generator,
    class_class: jclass,
    enum_class: jclass,
    identity_class: jclass,
    class_name: jfieldID,
    string_hash: jfieldID,
    ordinal: jfieldID,
    thread_id: jfieldID,
    key_of: jmethodID,
    rename: jmethodID,
}

// SAFETY: these are global references and ids, which JNI lets any thread use.
unsafe impl Send for Handles {}
// SAFETY: as above.
unsafe impl Sync for Handles {}

static HANDLES: OnceLock<Handles> = OnceLock::new();

/// Returns `false` if this JVM makes its hashes in another way.
pub fn bind(vm: &Vm) -> Result<bool, Thrown> {
    let Some(jvm) = Functions::find() else { return Ok(false) };
    let Some(generator) = find_generator(vm, jvm)? else { return Ok(false) };
    // SAFETY: it is the main thread's.
    let Some(tools) = (unsafe { Tools::of(vm.env()) }) else { return Ok(false) };
    let (class, enum_class, identity) =
        (vm.class(c"java/lang/Class")?, vm.class(c"java/lang/Enum")?, vm.class(IDENTITY)?);
    // SAFETY: the names end in NUL, and each bound function fits its signature.
    unsafe {
        let field = |class, name: &std::ffi::CStr, kind: &std::ffi::CStr| {
            jni!(vm, GetFieldID, vm.class(class)?.0, name.as_ptr(), kind.as_ptr())
        };
        let method = |name: &std::ffi::CStr, signature: &std::ffi::CStr| {
            jni!(vm, GetStaticMethodID, identity.0, name.as_ptr(), signature.as_ptr())
        };
        let handles = Handles {
            jvm,
            tools,
            generator,
            class_class: jni!(vm, NewGlobalRef, class.0)?,
            enum_class: jni!(vm, NewGlobalRef, enum_class.0)?,
            identity_class: jni!(vm, NewGlobalRef, identity.0)?,
            class_name: field(c"java/lang/Class", c"name", c"Ljava/lang/String;")?,
            string_hash: field(c"java/lang/String", c"hash", c"I")?,
            ordinal: field(c"java/lang/Enum", c"ordinal", c"I")?,
            thread_id: field(c"java/lang/Thread", c"tid", c"J")?,
            key_of: method(c"keyOf", c"(Ljava/lang/Class;)I")?,
            rename: method(c"rename", c"(Ljava/lang/Class;Ljava/lang/String;)Ljava/lang/String;")?,
        };
        HANDLES.get_or_init(|| handles);
        vm.bind(class, c"initClassName", c"()Ljava/lang/String;", init_class_name as _)?;
        vm.bind(vm.class(c"java/lang/Object")?, c"hashCode", c"()I", hash_code as _)?;
        let signature = c"(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;[BIILjava/security/ProtectionDomain;ZILjava/lang/Object;)Ljava/lang/Class;";
        vm.bind(
            vm.class(c"java/lang/ClassLoader")?,
            c"defineClass0",
            signature,
            define_class as _,
        )?;
        let (system, signature) = (vm.class(c"java/lang/System")?, c"(Ljava/lang/Object;)I");
        vm.bind(system, c"identityHashCode", signature, identity_hash_code as _)?;
    }
    // HotSpot itself hashes each class as it links it, so ours must be there before.
    let Some(loaded) = tools.loaded_classes().filter(|_| tools.on_class_load(hash_new_class))
    else {
        return Ok(false);
    };
    for class in loaded {
        hash_new_class(tools, vm.env(), null_mut(), class);
    }
    vm.call(IDENTITY, c"hashSingletons", c"()V", &[]).map(|_| true)
}

/// Forgets what the main thread has hashed. Call it just before the job's main method.
pub fn restart(vm: &Vm) {
    let Some(handles) = HANDLES.get() else { return };
    sequence::restart();
    // HotSpot may hash an object itself, in order to find its monitor.
    // SAFETY: the main thread calls this.
    unsafe { handles.generator.reset(vm.env()) };
}

impl Functions {
    fn find() -> Option<Self> {
        // SAFETY: these are the types in the JDK's headers. `bind` checks the last by its signature.
        unsafe {
            Some(Self {
                hash: hotspot::function(c"JVM_IHashCode").ok()?,
                init_name: hotspot::function(c"JVM_InitClassName").ok()?,
                is_hidden: hotspot::function(c"JVM_IsHiddenClass").ok()?,
                current_thread: hotspot::function(c"JVM_CurrentThread").ok()?,
                define_class: hotspot::function(c"Java_java_lang_ClassLoader_defineClass0").ok()?,
            })
        }
    }
}

fn find_generator(vm: &Vm, jvm: Functions) -> Result<Option<Generator>, Thrown> {
    // SAFETY: `eetop` is the address of a thread's `JavaThread`, and a new array has no hash.
    unsafe {
        let thread_class = vm.class(c"java/lang/Thread")?.0;
        let eetop = jni!(vm, GetFieldID, thread_class, c"eetop".as_ptr(), c"J".as_ptr())?;
        let thread = jni!(vm, GetLongField, (jvm.current_thread)(vm.env(), null_mut()), eetop)?;
        Ok(Generator::find(vm.env(), thread as usize, jni!(vm, NewByteArray, 0)?, jvm.hash))
    }
}

extern "system" fn identity_hash_code(env: *mut JNIEnv, _: jclass, object: jobject) -> jint {
    if object.is_null() { 0 } else { hash_code(env, object) }
}

extern "system" fn hash_code(env: *mut JNIEnv, object: jobject) -> jint {
    // SAFETY: the JVM passes the calling thread's `env`, and an object. With an exception pending,
    // it ignores the result.
    unsafe { HANDLES.wait().hash(env, object) }.unwrap_or(0)
}

extern "system" fn hash_new_class(_: Tools, env: *mut JNIEnv, _: jobject, class: jclass) {
    // SAFETY: the JVM passes the calling thread's `env`, and a class.
    unsafe { HANDLES.wait().hash_class(env, class) };
}

/// A hidden class is linked, and so hashed, before any tool hears of it.
#[allow(clippy::too_many_arguments)]
extern "system" fn define_class(
    env: *mut JNIEnv,
    this: jclass,
    loader: jobject,
    host: jclass,
    name: jobject,
    bytes: jobject,
    start: jint,
    length: jint,
    domain: jobject,
    initialise: jboolean,
    flags: jint,
    data: jobject,
) -> jclass {
    let handles = HANDLES.wait();
    let define = handles.jvm.define_class;
    let define = || {
        define(env, this, loader, host, name, bytes, start, length, domain, initialise, flags, data)
    };
    if host.is_null() {
        return define();
    }
    // SAFETY: the JVM passes the calling thread's `env`, and a class.
    unsafe {
        let Ok(key) = handles.key(env, host) else { return null_mut() };
        let hash = handles.next(env, !key);
        sequence::take(!key);
        handles.generator.giving(env, hash, define).0
    }
}

extern "system" fn init_class_name(env: *mut JNIEnv, class: jclass) -> jobject {
    let handles = HANDLES.wait();
    let name = (handles.jvm.init_name)(env, class);
    if name.is_null() || !(handles.jvm.is_hidden)(env, class) {
        return name;
    }
    let arguments = [jvalue { l: class }, jvalue { l: name }];
    // SAFETY: the arguments fit the method. If it throws, the JVM ignores the result.
    unsafe {
        call!(
            env,
            CallStaticObjectMethodA,
            handles.identity_class,
            handles.rename,
            arguments.as_ptr()
        )
    }
}

impl Handles {
    /// # Safety
    ///
    /// `env` must be the calling thread's, and `object` not null.
    unsafe fn hash(&self, env: *mut JNIEnv, object: jobject) -> Result<jint, Thrown> {
        // SAFETY: each field is read from an object of its class.
        unsafe {
            let class = call!(env, GetObjectClass, object);
            if call!(env, IsSameObject, class, self.class_class) {
                return Ok(self.hash_class(env, object));
            }
            let key = self.key(env, class)?;
            if call!(env, IsInstanceOf, object, self.enum_class) {
                let ordinal = call!(env, GetIntField, object, self.ordinal) as u32;
                return Ok(self.offer(env, object, sequence::fixed(key, ordinal + 1)).0);
            }
            let (hash, is_new) = self.offer(env, object, self.next(env, key));
            if is_new {
                sequence::take(key);
            }
            Ok(hash)
        }
    }

    /// # Safety
    ///
    /// `env` must be the calling thread's, and `class` a class.
    unsafe fn hash_class(&self, env: *mut JNIEnv, class: jclass) -> jint {
        let add = |hash: u32, &byte: &u8| hash.wrapping_mul(31).wrapping_add(byte.into());
        let key = self.tools.with_signature(class, |signature| signature.iter().fold(0, add));
        // SAFETY: the caller's promise.
        unsafe { self.offer(env, class, sequence::fixed(key.unwrap_or_default(), 0)).0 }
    }

    /// What `SkepIdentity.keyOf` gives, mostly without calling it.
    ///
    /// # Safety
    ///
    /// `env` must be the calling thread's, and `class` a class.
    unsafe fn key(&self, env: *mut JNIEnv, class: jclass) -> Result<u32, Thrown> {
        // SAFETY: each field is read from an object of its class, and the argument fits the method.
        unsafe {
            let name = call!(env, GetObjectField, class, self.class_name);
            let known =
                if name.is_null() { 0 } else { call!(env, GetIntField, name, self.string_hash) };
            if known != 0 && !(self.jvm.is_hidden)(env, class) {
                return Ok(known as u32);
            }
            let argument = jvalue { l: class };
            let key = call!(env, CallStaticIntMethodA, self.identity_class, self.key_of, &argument);
            if call!(env, ExceptionCheck) { Err(Thrown) } else { Ok(key as u32) }
        }
    }

    /// This thread's next hash for `key`.
    ///
    /// # Safety
    ///
    /// `env` must be the calling thread's.
    unsafe fn next(&self, env: *mut JNIEnv, key: u32) -> u32 {
        // SAFETY: the field is read from a thread.
        let thread_id = || unsafe {
            match (self.jvm.current_thread)(env, null_mut()) {
                thread if thread.is_null() => 0,
                thread => call!(env, GetLongField, thread, self.thread_id) as u32,
            }
        };
        sequence::next(key, thread_id)
    }

    /// Gives the object `hash`, unless it has one. Returns its hash, and whether that is new.
    ///
    /// # Safety
    ///
    /// `env` must be the calling thread's, and `object` not null.
    unsafe fn offer(&self, env: *mut JNIEnv, object: jobject, hash: u32) -> (jint, bool) {
        // SAFETY: the caller's promise.
        unsafe { self.generator.giving(env, hash, || (self.jvm.hash)(env, object)) }
    }
}
