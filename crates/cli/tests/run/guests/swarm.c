// Sixteen threads each try to start nineteen more, all at once. Prints how many threads there were.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static pthread_barrier_t begin, end;
static pthread_attr_t small;
static atomic_int threads = 1;

static void *rest(void *unused) {
    for (;;) pause();
    return unused;
}

static void *start_more(void *unused) {
    pthread_t thread;
    pthread_barrier_wait(&begin);
    for (int i = 0; i < 19; i++) threads += pthread_create(&thread, &small, rest, NULL) == 0;
    pthread_barrier_wait(&end);
    return rest(unused);
}

int main(void) {
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&begin, NULL, 16);
    pthread_barrier_init(&end, NULL, 17);
    for (int i = 0; i < 16; i++, threads++)
        if (pthread_create(&thread, &small, start_more, NULL)) return 1;
    pthread_barrier_wait(&end);
    printf("%d\n", threads);
}
