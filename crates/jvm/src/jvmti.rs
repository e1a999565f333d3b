//! The few calls of the JVM's tool interface that skep makes. None needs a capability, so none
//! changes what the JIT may do.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use jni_sys::{JNI_OK, JNIEnv, JavaVM, jclass, jint, jobject};

const VERSION_1_0: jint = 0x3001_0000;
const ENABLE: jint = 1;
const FIRST_EVENT: usize = 50;
const CLASS_LOAD: usize = 55;

// Positions in the table of functions, which the specification counts from 1.
const SET_EVENT_NOTIFICATION_MODE: usize = 2;
const DEALLOCATE: usize = 47;
const GET_CLASS_SIGNATURE: usize = 48;
const GET_LOADED_CLASSES: usize = 78;
const SET_EVENT_CALLBACKS: usize = 122;

/// A `jvmtiEnv`: it points to a pointer to the table of functions.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Tools(*const *const *const c_void);

/// Gets the thread, and then the class.
pub type OnClassLoad = extern "system" fn(Tools, *mut JNIEnv, jobject, jclass);

impl Tools {
    /// # Safety
    ///
    /// `env` must be the calling thread's.
    pub unsafe fn of(env: *mut JNIEnv) -> Option<Self> {
        let (mut vm, mut tools): (*mut JavaVM, _) = (null_mut(), null_mut());
        // SAFETY: each call fills the pointer that it is given.
        unsafe {
            ((**env).v1_2.GetJavaVM)(env, &mut vm);
            let status = ((**vm).v1_2.GetEnv)(vm, &mut tools, VERSION_1_0);
            (status == JNI_OK).then_some(Self(tools.cast()))
        }
    }

    /// Has `callback` called for each class that is loaded from now on, before it is linked.
    pub fn on_class_load(self, callback: OnClassLoad) -> bool {
        let mut callbacks = [None; CLASS_LOAD - FIRST_EVENT + 1];
        callbacks[CLASS_LOAD - FIRST_EVENT] = Some(callback);
        // SAFETY: these are the types of the specification. The JVM copies the callbacks.
        unsafe {
            let set: extern "system" fn(Self, *const Option<OnClassLoad>, jint) -> jint =
                self.function(SET_EVENT_CALLBACKS);
            let enable: unsafe extern "C" fn(Self, jint, jint, jobject, ...) -> jint =
                self.function(SET_EVENT_NOTIFICATION_MODE);
            set(self, callbacks.as_ptr(), size_of_val(&callbacks) as jint) == 0
                && enable(self, ENABLE, CLASS_LOAD as jint, null_mut()) == 0
        }
    }

    /// Local references to all classes that are loaded.
    pub fn loaded_classes(self) -> Option<Vec<jclass>> {
        let (mut count, mut classes) = (0, null_mut());
        // SAFETY: this is the type of the specification, and the array has `count` items.
        unsafe {
            let get: extern "system" fn(Self, *mut jint, *mut *mut jclass) -> jint =
                self.function(GET_LOADED_CLASSES);
            (get(self, &mut count, &mut classes) == 0).then(|| {
                let all = std::slice::from_raw_parts(classes, count as usize).to_vec();
                self.deallocate(classes.cast());
                all
            })
        }
    }

    /// Lends a class's signature, such as `Ljava/lang/String;`. No Java code runs for it.
    pub fn with_signature<T>(self, class: jclass, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let mut signature = null_mut();
        // SAFETY: this is the type of the specification, and the string ends in NUL.
        unsafe {
            let get: extern "system" fn(Self, jclass, *mut *mut c_char, *mut c_void) -> jint =
                self.function(GET_CLASS_SIGNATURE);
            (get(self, class, &mut signature, null_mut()) == 0).then(|| {
                let result = read(CStr::from_ptr(signature).to_bytes());
                self.deallocate(signature.cast());
                result
            })
        }
    }

    /// # Safety
    ///
    /// The tool interface must have allocated `memory`.
    unsafe fn deallocate(self, memory: *mut c_void) {
        // SAFETY: this is the type of the specification.
        let free: extern "system" fn(Self, *mut c_void) -> jint =
            unsafe { self.function(DEALLOCATE) };
        free(self, memory);
    }

    /// # Safety
    ///
    /// `F` must be the type of the function at `position`.
    unsafe fn function<F: Copy>(self, position: usize) -> F {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&*(*self.0).add(position - 1)) }
    }
}
