/* Linked into a program in C or C++, so that an interrupt writes out what it has printed.
 *
 * It includes no header, to compile at once, and uses glibc's rarer names, since a program may have
 * a variable called `signal` or `raise`. With another C library it does nothing. */

#define IMPORT(name) __asm__(name) __attribute__((weak))
#define INTERRUPT 2

extern void *skep_handle_once(int, void (*)(int)) IMPORT("__sysv_signal");
extern int skep_raise(int) IMPORT("gsignal");
extern int skep_flush_files(void *) __asm__("fflush");
extern void skep_flush_stream(void *) IMPORT("_ZNSo5flushEv");
extern char skep_cout[] IMPORT("_ZSt4cout");

static void flush_and_end(int number) {
    void *volatile cout = skep_cout;
    if (cout && skep_flush_stream) skep_flush_stream(cout);
    skep_flush_files(0);
    if (skep_raise) skep_raise(number);
}

__attribute__((constructor)) static void install(void) {
    if (skep_handle_once) skep_handle_once(INTERRUPT, flush_and_end);
}
