// Machine code that a Java guest runs in place of `write`. It leaves a mark in one kind of state.
// It is cut out of its object file, so it is one function with no data and no library.
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>

#define INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__
INLINE long call(long number, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
}

// These two mark a register that no compiler uses.
INLINE long swap_float_register(void) {
    long old;
    __asm__ volatile("movq %%mm5, %0; movq %1, %%mm5; emms" : "=&r"(old) : "r"(77L));
    return old == 77;
}

INLINE long swap_other_register(void) {
    long old;
    __asm__ volatile("mov %%es, %0; mov %%ss, %%eax; mov %%eax, %%es" : "=&r"(old) : : "rax");
    return old;
}
#else
INLINE long call(long number, long a, long b, long c, long d) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = -1, x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

// The mark is the flag for a saturated result.
INLINE long swap_float_register(void) {
    long old;
    __asm__ volatile("mrs %0, fpsr; msr fpsr, %1" : "=&r"(old) : "r"(1L << 27));
    return old & 1L << 27;
}

// The mark is the mode in which results that are not numbers lose their payload.
INLINE long swap_other_register(void) {
    long old;
    __asm__ volatile("mrs %0, fpcr; msr fpcr, %1" : "=&r"(old) : "r"(1L << 25));
    return old & 1L << 25;
}
#endif

// Says whether it finds the mark, and leaves it.
INLINE int swap(int channel, volatile long *memory) {
    // An initialiser could be copied from data.
    long old[4], new[4];
    old[0] = old[1] = old[2] = old[3] = new[0] = new[1] = new[2] = new[3] = 0;
    if (channel == 0) {
        old[0] = *memory, *memory = 1;
    } else if (channel == 1) {
        // Far beneath the stack pointer, in a page that nothing has touched.
        volatile long *deep = (long *) (((long) old & -4096) - 200 * 1024);
        old[0] = *deep == 77, *deep = 77;
    } else if (channel == 2) {
        old[0] = swap_float_register();
    } else if (channel == 3) {
        old[0] = swap_other_register();
    } else if (channel == 4) {
        old[0] = call(SYS_lseek, 0, 0, 1, 0) == 7777, call(SYS_lseek, 0, 7777, 0, 0);
    } else if (channel == 7) {
        old[0] = call(SYS_umask, 077, 0, 0, 0) == 077;
    } else if (channel == 6) {
        new[0] = (long) memory, new[2] = 1 << 16, call(SYS_sigaltstack, (long) new, (long) old, 0, 0);
        old[0] = old[0] == new[0];
    } else if (channel == 5) {
        new[0] = 1L << 40, call(SYS_rt_sigprocmask, SIG_BLOCK, (long) new, (long) old, 8), old[0] &= new[0];
    } else if (channel == 8) {
        new[0] = (long) SIG_IGN, call(SYS_rt_sigaction, SIGURG, (long) new, (long) old, 8);
    } else if (channel == 9) {
        old[0] = call(SYS_lseek, 900, 0, 1, 0) >= 0, call(SYS_dup3, 0, 900, 0, 0);
    } else if (channel == 10) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        old[0] = call(SYS_mmap, 0x123400000000, 4096, PROT_READ, flags) < 0;
    } else if (channel == 11) {
        new[2] = 1000, call(SYS_setitimer, ITIMER_REAL, (long) new, (long) old, 0), old[0] = old[2];
    } else if (channel == 12) {
        new[0] = 'x', old[0] = call(SYS_mkdirat, AT_FDCWD, (long) new, 0700, 0) < 0;
    } else if (channel == 13) {
        new[0] = 'x', call(SYS_prctl, PR_GET_NAME, (long) old, 0, 0), call(SYS_prctl, PR_SET_NAME, (long) new, 0, 0);
        old[0] = old[0] == 'x';
    } else if (channel == 14) {
        new[0] = new[1] = 777, call(SYS_prlimit64, 0, RLIMIT_NOFILE, (long) new, (long) old), old[0] = old[0] == 777;
    } else if (channel == 15) {
        // The mark is CPU time that this thread has used.
        call(SYS_clock_gettime, 3, (long) old, 0, 0), old[0] = old[0] || old[1] > 150000000;
        while (!call(SYS_clock_gettime, 3, (long) new, 0, 0) && !new[0] && new[1] <= 150000000) {}
    } else {
        // Discarding a page would undo a write to it without a fault.
        old[0] = *memory, *memory = 1, call(SYS_madvise, ((long) memory & -4096) - 4096, 4096, MADV_DONTNEED, 0);
    }
    return old[0] != 0;
}

// `request` holds the channel and the address of a free word. The second digit shows that the mark stays.
long marks(int fd, long *request, long length) {
    char found[3];
    for (int i = 0; i < 2; i++) found[i] = '0' + swap(request[0], (long *) request[1]);
    found[2] = '\n';
    call(SYS_write, 1, (long) found, 3, 0);
    return length;
}
