//! The few JNI calls by which skep starts a JVM and its guest.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use jni_sys::{
    JNI_FALSE, JNI_OK, JNI_VERSION_10, JNIEnv, JNINativeMethod, JavaVM, JavaVMInitArgs,
    JavaVMOption,
};
use jni_sys::{jclass, jint, jobject, jvalue};

use crate::spec::Spec;
use crate::{hotspot, pack, salt};

const LAUNCHER_CLASSES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher.pack"));
const GUEST_CLASSES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/guest.pack"));
pub const LAUNCHER: &CStr = c"sun/launcher/SkepLauncher";
pub const IDENTITY: &CStr = c"sun/launcher/SkepIdentity";
pub const STATE: &CStr = c"sun/launcher/SkepState";
pub const WARM_UP: &CStr = c"sun/launcher/SkepWarmUp";

/// A JVM, for use on the thread that made it, which is its main thread.
pub struct Vm {
    vm: *mut JavaVM,
    env: *mut JNIEnv,
}

/// A Java exception is pending.
pub struct Thrown;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Bytes(&'a [u8]),
    Text(&'a str),
    Long(i64),
}

/// A Java object, or null. It is a local reference, valid until its frame of references is left.
#[derive(Clone, Copy)]
pub struct Object(pub jobject);

/// A job's main method. Its class is loaded, and not yet initialised.
#[derive(Clone, Copy)]
pub struct MainMethod(jobject);

/// Calls a JNI function, and checks for an exception.
macro_rules! jni {
    ($vm:expr, $function:ident $(, $argument:expr)*) => {{
        let env = $vm.env();
        let result = ((**env).v1_2.$function)(env $(, $argument)*);
        if ((**env).v1_2.ExceptionCheck)(env) { Err(Thrown) } else { Ok(result) }
    }};
}
pub(crate) use jni;

impl Vm {
    /// Starts the JVM, with skep's launcher in it. `archive` is the option for one.
    pub fn create(spec: &Spec, is_warm: bool, archive: Option<String>) -> Result<Self, String> {
        type Create = unsafe extern "system" fn(
            *mut *mut JavaVM,
            *mut *mut JNIEnv,
            *mut JavaVMInitArgs,
        ) -> jint;
        hotspot::load(&spec.jdk.libjvm())?;
        salt::fix(&spec.jdk.home.join("lib/libjava.so"))?;
        // SAFETY: this is the type that JNI specifies.
        let create: Create = unsafe { hotspot::function(c"JNI_CreateJavaVM") }?;
        let texts: Vec<_> = spec
            .jvm_options(is_warm)
            .into_iter()
            .chain(archive)
            .filter_map(|option| CString::new(option).ok())
            .collect();
        let option = |text: &CString| JavaVMOption {
            optionString: text.as_ptr().cast_mut(),
            extraInfo: null_mut(),
        };
        let mut options: Vec<_> = texts.iter().map(option).collect();
        let mut args = JavaVMInitArgs {
            version: JNI_VERSION_10,
            nOptions: options.len() as jint,
            options: options.as_mut_ptr(),
            ignoreUnrecognized: JNI_FALSE,
        };
        let mut this = Self { vm: null_mut(), env: null_mut() };
        // SAFETY: all that `args` points to outlives the call.
        if unsafe { create(&mut this.vm, &mut this.env, &mut args) } != JNI_OK {
            return Err("the JVM refused its options".into());
        }
        for (_, class) in
            [LAUNCHER_CLASSES, GUEST_CLASSES].into_iter().filter_map(pack::read).flatten()
        {
            // SAFETY: the pointer and length are one slice's. Null stands for any name, and for the boot loader.
            unsafe {
                jni!(
                    this,
                    DefineClass,
                    null_mut(),
                    null_mut(),
                    class.as_ptr().cast(),
                    class.len() as jint
                )
            }
            .map_err(|thrown| this.describe(thrown))?;
        }
        Ok(this)
    }

    /// Calls a static method that returns nothing or an object. `signature` must fit `arguments`.
    pub fn call(
        &self,
        class: &CStr,
        name: &CStr,
        signature: &CStr,
        arguments: &[Argument],
    ) -> Result<Object, Thrown> {
        let arguments = arguments
            .iter()
            .map(|&argument| self.value(argument))
            .collect::<Result<Vec<_>, _>>()?;
        let class = self.class(class)?.0;
        // SAFETY: the method is looked up by `signature`, which is a literal beside each call.
        unsafe {
            let method = jni!(self, GetStaticMethodID, class, name.as_ptr(), signature.as_ptr())?;
            if signature.to_bytes().ends_with(b"V") {
                return jni!(self, CallStaticVoidMethodA, class, method, arguments.as_ptr())
                    .map(|()| Object(null_mut()));
            }
            jni!(self, CallStaticObjectMethodA, class, method, arguments.as_ptr()).map(Object)
        }
    }

    pub fn class(&self, name: &CStr) -> Result<Object, Thrown> {
        // SAFETY: the name ends in NUL.
        unsafe { jni!(self, FindClass, name.as_ptr()) }.map(Object)
    }

    /// Binds a native method of `class`, unless that is null.
    ///
    /// # Safety
    ///
    /// `class` must be a class, and `function` a JNI function that fits `signature`.
    pub unsafe fn bind(
        &self,
        class: Object,
        name: &CStr,
        signature: &CStr,
        function: *const (),
    ) -> Result<(), Thrown> {
        let (name, signature) = (name.as_ptr().cast_mut(), signature.as_ptr().cast_mut());
        let method = JNINativeMethod { name, signature, fnPtr: function.cast_mut().cast() };
        if !class.0.is_null() {
            // SAFETY: the caller's promise; JNI does not write to the strings.
            unsafe { jni!(self, RegisterNatives, class.0, &method, 1) }?;
        }
        Ok(())
    }

    /// Takes on a job, in the form that `Launch::encode` gives. None of the guest's code runs.
    pub fn prepare(&self, job: &[u8]) -> Result<MainMethod, Thrown> {
        let signature = c"([B)Ljava/lang/reflect/Method;";
        let method = self.call(LAUNCHER, c"prepare", signature, &[Argument::Bytes(job)])?;
        Ok(MainMethod(method.0))
    }

    /// Runs the main method with no Java frame beneath it, as under `java`.
    pub fn run_main(&self, main: MainMethod) -> Result<(), Thrown> {
        let launcher = self.class(LAUNCHER)?.0;
        // SAFETY: each field is read by its own type. `prepare` gave a method of `class` that takes
        // the arguments or nothing, and if it is not static then `class` has this constructor.
        unsafe {
            let field = |name: &CStr, kind: &CStr| {
                jni!(self, GetStaticFieldID, launcher, name.as_ptr(), kind.as_ptr())
            };
            let class: jclass = jni!(
                self,
                GetStaticObjectField,
                launcher,
                field(c"mainClass", c"Ljava/lang/Class;")?
            )?;
            let arguments = jni!(
                self,
                GetStaticObjectField,
                launcher,
                field(c"arguments", c"[Ljava/lang/String;")?
            )?;
            let arguments = [jvalue { l: arguments }];
            let is_static = jni!(self, GetStaticBooleanField, launcher, field(c"isStatic", c"Z")?)?;
            // A look-up initialises the class, which matters if it inherits its main method.
            let _ = jni!(self, GetMethodID, class, c"hashCode".as_ptr(), c"()I".as_ptr())?;
            let main = jni!(self, FromReflectedMethod, main.0)?;
            if is_static {
                return jni!(self, CallStaticVoidMethodA, class, main, arguments.as_ptr());
            }
            let constructor = jni!(self, GetMethodID, class, c"<init>".as_ptr(), c"()V".as_ptr())?;
            let instance = jni!(self, NewObjectA, class, constructor, null_mut())?;
            jni!(self, CallVoidMethodA, instance, main, arguments.as_ptr())
        }
    }

    /// Runs `act`, and then frees the references that it made.
    pub fn scoped(&self, act: impl FnOnce() -> Result<(), Thrown>) -> Result<(), Thrown> {
        // SAFETY: the calls are paired, and `act` returns no reference.
        unsafe {
            jni!(self, PushLocalFrame, 16)?;
            let result = act();
            ((**self.env).v1_2.PopLocalFrame)(self.env, null_mut());
            result
        }
    }

    pub fn env(&self) -> *mut JNIEnv {
        self.env
    }

    /// Ends the main thread, which reports a pending exception; then waits for the other threads
    /// and runs the shutdown hooks.
    pub fn shut_down(self) {
        // SAFETY: this thread is attached and has no Java frame, and `self` is used no more.
        unsafe {
            ((**self.vm).v1_1.DetachCurrentThread)(self.vm);
            ((**self.vm).v1_1.DestroyJavaVM)(self.vm);
        }
    }

    /// The content of an object that is a byte array.
    pub fn bytes(&self, array: Object) -> Result<Vec<u8>, Thrown> {
        // SAFETY: the buffer is as long as the array.
        unsafe {
            let mut bytes = vec![0u8; jni!(self, GetArrayLength, array.0)? as usize];
            jni!(
                self,
                GetByteArrayRegion,
                array.0,
                0,
                bytes.len() as jint,
                bytes.as_mut_ptr().cast()
            )?;
            Ok(bytes)
        }
    }

    pub fn clear(&self, _: Thrown) {
        // SAFETY: it has no precondition.
        let _ = unsafe { jni!(self, ExceptionClear) };
    }

    /// Prints the pending exception on standard error, and clears it.
    pub fn describe(&self, _: Thrown) -> String {
        // SAFETY: it has no precondition.
        let _ = unsafe { jni!(self, ExceptionDescribe) };
        "skep's launcher failed in this JDK".into()
    }

    fn value(&self, argument: Argument) -> Result<jvalue, Thrown> {
        // SAFETY: the array is as long as the slice, and the string ends in NUL.
        unsafe {
            match argument {
                Argument::Long(j) => Ok(jvalue { j }),
                Argument::Text(text) => {
                    let text = CString::new(text).unwrap_or_default();
                    jni!(self, NewStringUTF, text.as_ptr()).map(|l| jvalue { l })
                }
                Argument::Bytes(bytes) => {
                    let l = jni!(self, NewByteArray, bytes.len() as jint)?;
                    jni!(
                        self,
                        SetByteArrayRegion,
                        l,
                        0,
                        bytes.len() as jint,
                        bytes.as_ptr().cast()
                    )?;
                    Ok(jvalue { l })
                }
            }
        }
    }
}
