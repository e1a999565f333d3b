//! HotSpot's generator of identity hashes, of which each thread has one.

use jni_sys::{JNIEnv, jobject};

/// The four words of a xorshift generator, which HotSpot calls W, X, Y and Z.
type State = [u32; 4];

/// Marsaglia's own.
const SEEDS: State = [88675123, 123456789, 362436069, 521288629];
const LARGEST_THREAD: usize = 16 << 10;

/// Where any thread's generator is: this many bytes before its `JNIEnv`.
#[derive(Clone, Copy)]
pub struct Generator(usize);

impl Generator {
    /// HotSpot does not export the place. But a thread's `JNIEnv` is a part of its `JavaThread`, so
    /// this looks between the two for four words that move as the generator does.
    ///
    /// # Safety
    ///
    /// `env` must be the calling thread's, and `java_thread` the address of its `JavaThread`.
    /// `object` must have no hash yet, and `hash` must give it one.
    pub unsafe fn find(
        env: *mut JNIEnv,
        java_thread: usize,
        object: jobject,
        hash: extern "system" fn(*mut JNIEnv, jobject) -> i32,
    ) -> Option<Self> {
        let length = env.addr().checked_sub(java_thread).filter(|&it| it < LARGEST_THREAD)?;
        // SAFETY: the word lies between the start of the `JavaThread` and a field of it.
        let word = |at| unsafe { (java_thread as *const u32).add(at).read_volatile() };
        let words = || (0..length / 4).map(word).collect::<Vec<_>>();
        let (before, hash, after) = (words(), hash(env, object), words());
        let moved = before.windows(4).zip(after.windows(4)).position(|(before, after)| {
            let (w, t) = (before[0], before[1] ^ before[1] << 11);
            let next = w ^ w >> 19 ^ t ^ t >> 8;
            // A hash has 31 bits.
            after == [next, before[2], before[3], w] && (next ^ hash as u32) << 1 == 0
        });
        moved.map(|at| Self(length - 4 * at))
    }

    /// # Safety
    ///
    /// `env` must be the calling thread's.
    pub unsafe fn reset(self, env: *mut JNIEnv) {
        // SAFETY: only this thread uses its generator.
        unsafe { self.state(env).write(SEEDS) }
    }

    /// Runs `act` with the generator set to give `hash` next, and says whether that was drawn.
    ///
    /// # Safety
    ///
    /// `env` must be the calling thread's.
    pub unsafe fn giving<T>(
        self,
        env: *mut JNIEnv,
        hash: u32,
        act: impl FnOnce() -> T,
    ) -> (T, bool) {
        // With X at 0, the next value is W ^ W >> 19, which is its own inverse.
        let primed = [hash ^ hash >> 19, 0, 1, 1];
        // SAFETY: only this thread uses its generator.
        unsafe {
            let own = self.state(env).replace(primed);
            (act(), self.state(env).replace(own) != primed)
        }
    }

    fn state(self, env: *mut JNIEnv) -> *mut State {
        env.wrapping_byte_sub(self.0).cast()
    }
}
