#!/usr/bin/env python3
"""Times `skep run` and `skep exec` beside bubblewrap, each as a whole process.

The peer is the best that a user could do: bubblewrap, JDK 25, the serial collector, C1 alone,
and an AOT cache. Runs of skep and of the peer alternate, and each output is checked.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "bench/programs"
UNSEEN = ["Calculator", "Library", "Sudoku"]
TUNED = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
PAUSE = 0.15  # long enough for a spare cell to be made and prepared, which must slow neither side
IDLE_GUESTS = 100

Command = list[str]
Row = tuple[str, str, str, float, float | None]


def timed(command: Command) -> tuple[float, bytes]:
    """The milliseconds from spawning to reaping, and the output."""
    reader, writer = os.pipe()
    streams = [(os.POSIX_SPAWN_OPEN, 0, "/dev/null", os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, writer, 1)]
    started = time.perf_counter()
    pid = os.posix_spawn(command[0], command, os.environ, file_actions=streams)
    _, status = os.waitpid(pid, 0)
    took = (time.perf_counter() - started) * 1000
    os.close(writer)
    with open(reader, "rb") as output:
        if status != 0:
            raise SystemExit(f"failed: {command}")
        return took, output.read()


def medians(ours: Iterable[Command], peer: Command, runs: int) -> tuple[float, float]:
    times: tuple[list[float], list[float]] = ([], [])
    for command in itertools.islice(ours, runs):
        outputs = set()
        for side, each in zip(times, (command, peer)):
            time.sleep(PAUSE)
            took, output = timed(each)
            side.append(took)
            outputs.add(output)
        if len(outputs) != 1:
            raise SystemExit(f"the outputs differ: {command}")
    return statistics.median(times[0]), statistics.median(times[1])


def rate(commands: list[Command], seconds: float) -> float:
    """Jobs a second, with two callers for each processor."""

    def work(first: int) -> int:
        done = 0
        while time.perf_counter() < started + seconds:
            timed(commands[(first + done) % len(commands)])
            done += 1
        return done

    callers = 2 * len(os.sched_getaffinity(0))
    started = time.perf_counter()
    with ThreadPoolExecutor(callers) as pool:
        return sum(pool.map(work, range(callers))) / (time.perf_counter() - started)


def used_memory() -> int:
    """Kilobytes that processes and the kernel hold, which leaves out the page cache."""
    lines = (line.split() for line in Path("/proc/meminfo").read_text().splitlines())
    kinds = ("AnonPages:", "Shmem:", "PageTables:", "KernelStack:", "SUnreclaim:", "Percpu:")
    return sum(int(line[1]) for line in lines if line[0] in kinds)


def idle_memory(command: Command, prepare: Callable[[], object]) -> float:
    """The megabytes that the machine loses to `prepare` and then to idle guests."""
    time.sleep(2)
    before = used_memory()
    prepare()
    guests = []
    for _ in range(IDLE_GUESTS):
        guests.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        output = guests[-1].stdout
        if output is None or output.readline() != b"idle\n":
            raise SystemExit(f"failed: {command}")
    time.sleep(1)
    grown = used_memory() - before
    for guest in guests:
        guest.communicate()
    return grown / 1024


class Bench:
    def __init__(self, skep: str, jdk: Path, folder: Path, runs: int) -> None:
        self.skep, self.jdk, self.folder, self.runs = skep, jdk, folder, runs
        os.environ.update(JAVA_HOME=str(jdk), SKEP_RUNTIME_DIR=str(folder / "run"))
        shutil.copytree(PROGRAMS, folder, dirs_exist_ok=True)
        os.chdir(folder)
        for name in ("Hello", "Busy"):
            self.tool("javac", "-d", name, f"{name}.java")
            self.tool("jar", "cfe", f"{name}.jar", name, "-C", name, ".")

    def tool(self, name: str, *args: str) -> None:
        subprocess.run([self.jdk / "bin" / name, *args], check=True, capture_output=True)

    def sandboxed(self, *command: str) -> Command:
        bubblewrap = shutil.which("bwrap") or "bwrap"
        mounts = [word for path in ("/usr", str(self.jdk), str(self.folder)) for word in ("--ro-bind", path, path)]
        links = [word for name in ("bin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", f"/{name}")]
        own = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        return [bubblewrap, "--unshare-all", "--die-with-parent", "--new-session", *own, *mounts, *links, *command]

    def tuned(self, cache: str, training: Command) -> Command:
        """`java` in bubblewrap, with a cache that was trained on `training`."""
        if not Path(cache).exists():
            self.tool("java", *TUNED, f"-XX:AOTCacheOutput={cache}", *training)
        return self.sandboxed(str(self.jdk / "bin/java"), *TUNED, f"-XX:AOTCache={cache}", "-XX:AOTMode=on")

    def hello_peer(self) -> Command:
        return [*self.tuned("hello.aot", ["-jar", "Hello.jar"]), "-jar", "Hello.jar"]

    def source_peer(self, name: str) -> Command:
        """One JVM compiles and runs. Its cache is trained on one of skep's own warm-up samples."""
        module = ["--add-modules=ALL-DEFAULT"]
        return [*self.tuned("source.aot", [*module, str(ROOT / "java/samples/Ledger.java")]), *module, f"{name}.java"]

    def latency(self, job: str, verb: str, target: str, peer: Command, goal: float | None, runs: int) -> Iterator[Row]:
        ours, theirs = medians(itertools.repeat([self.skep, verb, target]), peer, runs)
        yield job, f"{ours:.2f} ms", f"{theirs:.1f} ms", theirs / ours, goal
        # Spares are kept by their limits, so a new limit finds none.
        unseen = ([self.skep, verb, f"--threads={count}", target] for count in itertools.count(1000))
        ours, theirs = medians(unseen, peer, runs // 3)
        yield f"{job}, no spare", f"{ours:.2f} ms", f"{theirs:.1f} ms", theirs / ours, None

    def hello(self) -> Iterator[Row]:
        yield from self.latency("hello, compiled", "run", "Hello.jar", self.hello_peer(), 12, 3 * self.runs)
        ours, theirs = medians(itertools.repeat([self.skep, "run", "--cold", "Hello.jar"]), self.hello_peer(), self.runs)
        yield "hello, compiled, cold", f"{ours:.1f} ms", f"{theirs:.1f} ms", theirs / ours, None

    def source(self) -> Iterator[Row]:
        for name in UNSEEN:
            yield from self.latency(f"compile and run {name}", "run", f"{name}.java", self.source_peer(name), 25, self.runs)
        for name in UNSEEN:
            cold = itertools.repeat([self.skep, "run", "--cold", f"{name}.java"])
            ours, theirs = medians(cold, self.source_peer(name), max(self.runs // 3, 3))
            yield f"compile and run {name}, cold", f"{ours:.0f} ms", f"{theirs:.0f} ms", theirs / ours, 1

    def kotlin(self) -> Iterator[Row]:
        home = Path(os.environ.get("SKEP_TOOLS", "/opt/skep"), "conda-kotlin")
        os.environ["KOTLIN_HOME"] = str(home)
        timed([self.skep, "warm", "--kotlin"])
        library = next(home.rglob("kotlin-stdlib.jar"))
        script = '"$1/bin/kotlinc" -nowarn -d Words Words.kt 2>/dev/null && "$JAVA_HOME/bin/java" -cp "Words:$2" WordsKt'
        peer = ["/bin/sh", "-c", script, "sh", str(library.parent.parent), str(library)]
        ours, theirs = medians(itertools.repeat([self.skep, "run", "Words.kt"]), peer, 5)
        yield "compile and run Kotlin, beside `kotlinc` and `java`", f"{ours:.0f} ms", f"{theirs:.0f} ms", theirs / ours, 20

    def first(self) -> Iterator[Row]:
        """How long after the first job, which starts the templates, a job is warm."""
        for job, target in (("a jar", "Hello.jar"), ("a source", "Sudoku.java")):
            timed([self.skep, "stop"])
            started = time.perf_counter()
            while b'"warm":true' not in timed([self.skep, "run", "--report=/dev/stdout", target])[1]:
                time.sleep(PAUSE)
            took = time.perf_counter() - started
            yield f"until {job} runs warm, beside a limit of 2 s", f"{took:.2f} s", "2 s", 2 / took, 1

    def program(self) -> Iterator[Row]:
        yield from self.latency("exec /bin/true", "exec", "/bin/true", self.sandboxed("/bin/true"), 2, 3 * self.runs)

    def throughput(self) -> Iterator[Row]:
        sources = [[self.skep, "run", f"{name}.java"] for name in UNSEEN], [self.source_peer(name) for name in UNSEEN]
        compiled = [[self.skep, "run", "Hello.jar"]], [self.hello_peer()]
        for job, commands, goal in (("source", sources, 25), ("compiled", compiled, 5)):
            ours, theirs = (rate(each, self.runs / 2) for each in commands)
            yield f"jobs a second, {job}", f"{ours:.0f}", f"{theirs:.1f}", ours / theirs, goal

    def busy(self) -> Iterator[Row]:
        for kind in ("numbers", "collections", "allocation"):
            plain = [str(self.jdk / "bin/java"), "-jar", "Busy.jar", kind]
            ours, theirs = medians(itertools.repeat([self.skep, "run", "Busy.jar", kind]), plain, max(self.runs // 4, 3))
            yield f"CPU-bound, {kind}, beside plain `java`", f"{ours:.0f} ms", f"{theirs:.0f} ms", theirs / ours, 1 / 1.05

    def memory(self) -> Iterator[Row]:
        def start_template() -> None:
            timed([self.skep, "run", "Hello.jar"])
            time.sleep(10)

        peer = [*self.tuned("busy.aot", ["-jar", "Busy.jar", "numbers"]), "-jar", "Busy.jar", "idle"]
        timed([self.skep, "stop"])
        ours = idle_memory([self.skep, "run", "Busy.jar", "idle"], start_template)
        theirs = idle_memory(peer, lambda: None)
        yield f"memory of {IDLE_GUESTS} idle guests", f"{ours:.0f} MB", f"{theirs:.0f} MB", theirs / ours, 5


def main() -> None:
    parts = ["hello", "source", "kotlin", "first", "program", "throughput", "busy", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", type=Path, default=ROOT / "target/release/skep")
    parser.add_argument("--java", type=Path, default=Path(os.environ.get("SKEP_TOOLS", "/opt/skep"), "jdk-25"))
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(str(args.skep.resolve()), args.java.resolve(), Path(folder), args.runs)
        print("| Job | skep | Peer | Ratio | Target |\n|---|--:|--:|--:|---|")
        try:
            for part in args.only:
                timed([bench.skep, "warm"])
                for job, ours, theirs, ratio, goal in getattr(bench, part)():
                    verdict = "" if goal is None else f"{goal:.3g}×, {'met' if ratio >= goal else 'missed'}"
                    print(f"| {job} | {ours} | {theirs} | {ratio:.3g}× | {verdict} |", flush=True)
        finally:
            timed([bench.skep, "stop"])


if __name__ == "__main__":
    main()
