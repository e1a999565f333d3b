#!/usr/bin/env python3
"""Times `skep test` beside javac and the JUnit console under bubblewrap, each as a whole process.

The peer is the best that a user could do: JDK 25, the serial collector, C1 alone, and AOT caches
that were trained on this very assignment. Verdicts are compared. With --library, it instead runs
a Maven project's own suite both ways, and compares each test's result. With --paths, it times
each way of grading a class, and fails if a cell of any is cold.
"""

import argparse
import json
import os
import random
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

import grade_paths
from run import PAUSE, ROOT, TUNED, Bench, Command, Row

JARS = (
    "junit-platform-console junit-platform-reporting junit-platform-launcher junit-platform-engine"
    " junit-platform-commons junit-jupiter-api junit-jupiter-engine junit-jupiter-params opentest4j"
    " apiguardian-api picocli"
)
CONSOLE = "org.junit.platform.console.ConsoleLauncher"
JAVAC = ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none"]
CORES = len(os.sched_getaffinity(0))

T = TypeVar("T")


def class_path(names: str) -> str:
    return ":".join(f"/usr/share/java/{name}.jar" for name in names.split())


def output(command: Command, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False).stdout


def clocked(work: Callable[[], T]) -> tuple[float, T]:
    time.sleep(PAUSE)
    started = time.perf_counter()
    result = work()
    return (time.perf_counter() - started) * 1000, result


def watched(command: Command) -> tuple[float, float]:
    """The seconds that it takes, and the megabytes that its own process needs."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
            time.sleep(0.05)
    return time.perf_counter() - started, peak / 1024


def require(holds: bool, what: str) -> None:
    if not holds:
        raise SystemExit(what)


class Grading(Bench):
    def prepare(self) -> None:
        shutil.copytree(ROOT / "bench/assignment", self.folder, dirs_exist_ok=True)
        junit = ["-cp", class_path(JARS)]
        sources = ["tests/CacheTest.java", "solution/Cache.java"]
        self.console = ["-ea", *junit, CONSOLE, "--disable-banner", "--details=summary", "-c", "CacheTest", "-cp"]
        self.javac = [*self.unconfined("javac.aot", [*JAVAC, *junit, "-d", "trained", *sources]), *JAVAC, *junit]
        self.console = [*self.unconfined("console.aot", [*self.console, "trained"]), *self.console]
        subprocess.run([self.skep, "warm"], check=True)

    def unconfined(self, cache: str, training: Command) -> Command:
        return self.tuned(cache, training)[len(self.sandboxed()) :]

    def ours(self, *words: str) -> list[dict[str, Any]]:
        submissions: list[dict[str, Any]] = json.loads(output([self.skep, "test", "--json", *words]))["submissions"]
        require(all(submission["warm"] for submission in submissions), "a cell was cold")
        return submissions

    def peer(self, submission: str) -> float:
        """How many tests pass, with javac and the console in one sandbox."""
        steps = [
            [*self.javac, "-d", "/tmp/c", "tests/CacheTest.java", f"{submission}/Cache.java"],
            [*self.console, "/tmp/c"],
        ]
        summary = output(self.sandboxed("sh", "-c", " && exec ".join(map(shlex.join, steps))))
        return float(re.findall(r"(\d+) tests successful", summary)[0])

    def one(self) -> Iterator[Row]:
        ours, theirs = [], []
        for _ in range(self.runs):
            ours.append(clocked(lambda: self.ours("--tests", "tests", "solution")[0]["score"]))
            theirs.append(clocked(lambda: self.peer("solution")))
        require(all(score == 10 for _, score in ours + theirs), "a test failed")
        mine, peer = (statistics.median(took for took, _ in side) for side in (ours, theirs))
        yield ("one submission, ten tests", f"{mine:.1f} ms", f"{peer:.0f} ms", peer / mine, 30)

    def whole_class(self, size: int, sample: int) -> Iterator[Row]:
        hand_ins = grade_paths.write_class("folders", size)
        folders = sorted(map(str, Path(hand_ins).iterdir()))
        mine, graded = clocked(lambda: self.ours("--tests", "tests", "--each", hand_ins))
        with ThreadPoolExecutor(CORES) as pool:
            peer, scores = clocked(lambda: list(pool.map(self.peer, folders[:sample])))
        require(scores == [submission["score"] for submission in graded[:sample]], "the scores differ")
        peer *= size / len(scores)
        yield (
            f"a class of {size} (peer timed on {len(scores)})",
            f"{mine / 1000:.2f} s",
            f"{peer / 1000:.0f} s",
            peer / mine,
            30,
        )

    def cases(self) -> Iterator[Row]:
        generator, cases = random.Random(1), []
        Path("cases").mkdir()
        for number in range(200):
            numbers = [generator.randrange(10**6) for _ in range(1001)]
            cases.append((" ".join(map(str, numbers)) + "\n", f"{sorted(numbers)[500]}\n"))
            for extension, text in zip(("in", "out"), cases[-1]):
                Path(f"cases/{number}.{extension}").write_text(text)
        # In the peer's favour, its cache holds this very program, and making that is not counted.
        self.tool("javac", "-d", "trained", "Median.java")
        self.tool("jar", "cf", "trained.jar", "-C", "trained", "Median.class")
        training = [str(self.jdk / "bin/java"), *TUNED, "-XX:AOTCacheOutput=case.aot", "-cp", "trained.jar", "Median"]
        output(training, cases[0][0])
        java = self.tuned("case.aot", [])
        binding = len(self.sandboxed())

        def peer() -> bool:
            writable = ["--bind", str(self.folder), str(self.folder)]
            subprocess.run([*java[:binding], *writable, *self.javac, "-d", "median", "Median.java"], check=True)
            with ThreadPoolExecutor(CORES) as pool:
                return all(
                    pool.map(lambda case: output([*java, "-cp", "trained.jar", "Median"], case[0]) == case[1], cases)
                )

        ours = [clocked(lambda: self.ours("--cases", "cases", "Median.java")[0]["score"] == 200) for _ in range(3)]
        theirs = [clocked(peer) for _ in range(3)]
        require(all(passed for _, passed in ours + theirs), "a case failed")
        mine, other = (statistics.median(took for took, _ in side) for side in (ours, theirs))
        yield ("one program, 200 cases", f"{mine:.0f} ms", f"{other:.0f} ms", other / mine, 15)

    def paths(self, sizes: list[int], only: str) -> Iterator[str]:
        """A row for each way of grading a class, with its time for each size."""
        for name, (kind, words) in grade_paths.write_courses().items():
            if not re.search(only, name):
                continue
            times = []
            for size in sizes:
                hand_ins = grade_paths.write_class(kind, size)
                # The first submissions wait for any template that this path alone needs.
                output([self.skep, "test", *words, "--each", grade_paths.write_class(kind, 5)])
                took, graded = clocked(partial(self.ours, *words, "--each", hand_ins))
                require(len(graded) == size and all(it["score"] for it in graded), f"{name}: a mark is missing")
                times.append(f"{took / 1000:.2f} s")
            yield f"| {name} | {' | '.join(times)} |"

    def large_cases(self) -> str:
        Path("large").mkdir()
        Path("large/data").write_bytes(b"123456789 987654321\n" * 5_000_000)
        for number in range(20):
            for extension in ("in", "out"):
                os.link("large/data", f"large/{number}.{extension}")
        Path("large/data").unlink()
        Path("copy.sh").write_text("exec cat\n")
        took, peak = watched([self.skep, "test", "--csv", "large.csv", "--cases", "large", "copy.sh"])
        require(',"passed",20,20,' in Path("large.csv").read_text(), "a case failed")
        return f"Twenty cases of 100 MB in and 100 MB out: {took:.1f} s, in {peak:.1f} MB"

    def batch(self, size: int) -> str:
        source = Path("Median.java").read_text()
        with open("jobs.jsonl", "w") as jobs:
            for number in range(size):
                job = {
                    "source": source.replace("numbers", f"n{number}"),
                    "stdin": f"3 {number} -1\n",
                    "expected": str(min(number, 3)),
                }
                jobs.write(json.dumps(job) + "\n")
        took, peak = watched([self.skep, "batch", "jobs.jsonl", "--out", "results.jsonl"])
        with open("results.jsonl") as results:
            require(sum(json.loads(line)["status"] == "passed" for line in results) == size, "a job failed")
        return f"`skep batch`: {size} programs at {size / took:.0f} a second, in {peak:.1f} MB"


def compare_library(skep: str, project: Path, libraries: str, folder: Path) -> None:
    """Counts results by class, method and status, since the two name invocations differently."""
    os.chdir(project)
    path = ":".join(filter(None, [class_path(JARS + " junit-vintage-engine junit4 hamcrest"), libraries]))
    sources = [str(source) for part in ("main", "test") for source in Path(f"src/{part}/java").rglob("*.java")]
    own = f"{folder}/classes:src/main/resources:src/test/resources"

    def console() -> None:
        subprocess.run(
            ["javac", "-nowarn", "-encoding", "UTF-8", "-cp", path, "-d", f"{folder}/classes", *sources], check=True
        )
        options = ["--scan-classpath", f"{folder}/classes", "-n", ".*", "--details=none", "--reports-dir", str(folder)]
        output(["java", "-ea", "-Xmx768m", "-Dfile.encoding=UTF-8", "-cp", f"{path}:{own}", CONSOLE, *options])

    def key(name: str) -> str:
        return re.split(r"[\[({]", name)[0]

    # The library decides how many invocations some of its tests have.
    (folder / "grading.toml").write_text('[[test]]\nmatch = "*"\ninvocations = 1\n')
    limits = ["--time=10m", "--total-time=1h", f"--manifest={folder}/grading.toml"]
    with ThreadPoolExecutor(1) as pool:
        peer = pool.submit(console)
        text = output([skep, "test", "--json", *limits, f"--lib={libraries}", "--tests=src/test", "src/main"])
        peer.result()
    theirs: Counter[tuple[str, str]] = Counter()
    for report in folder.glob("TEST-*.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            kinds = {child.tag for child in case}
            status = "failed" if kinds & {"failure", "error"} else "skipped" if "skipped" in kinds else "passed"
            theirs[key(f"{case.get('classname')}.{case.get('name')}"), status] += 1
    submission = json.loads(text)["submissions"][0]
    # The console says nothing of the methods that JUnit passes over.
    passed_over = {note.split(" is not run: ")[0] for note in submission.get("staff_notes", [])}
    ours = Counter((key(it["name"]), it["status"]) for it in submission["tests"] if it["name"] not in passed_over)
    for side, results, others in (("skep", ours, theirs), ("console", theirs, ours)):
        print(f"{side}: {dict(Counter(status for _, status in results.elements()))}")
        for (name, status), count in sorted((results - others).items()):
            print(f"  only here: {name} {status} ×{count}")
    require(ours == theirs, "the results differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", type=Path, default=ROOT / "target/release/skep")
    parser.add_argument("--jdk", type=Path, default=Path(os.environ.get("SKEP_TOOLS", "/opt/skep"), "jdk-25"))
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--class-size", type=int, default=300)
    parser.add_argument("--peer-sample", type=int, default=300, help="how many of the class the peer grades")
    parser.add_argument("--batch-size", type=int, default=1000)
    parser.add_argument("--paths", nargs="?", const=".", help="time each way of grading, or those that match")
    parser.add_argument("--library", type=Path, help="an unpacked Maven project")
    parser.add_argument("--lib", default="", help="the class path that its tests need")
    args = parser.parse_args()
    skep = str(args.skep.resolve())
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.environ["SKEP_RUNTIME_DIR"] = f"{name}/run"
        try:
            if args.library:
                compare_library(skep, args.library, args.lib, Path(name))
                return
            bench = Grading(skep, args.jdk.resolve(), Path(name), args.runs)
            if args.paths:
                shutil.copytree(ROOT / "bench/assignment", name, dirs_exist_ok=True)
                sizes = [args.class_size // 10, args.class_size]
                print(f"| Path | {sizes[0]} students | {sizes[1]} students |\n|---|--:|--:|")
                for row in bench.paths(sizes, args.paths):
                    print(row, flush=True)
                if re.search(args.paths, "large"):
                    print(f"\n{bench.large_cases()}")
                return
            bench.prepare()
            print("| Job | skep | Peer | Ratio | Target |\n|---|--:|--:|--:|---|")
            for rows in (bench.one(), bench.whole_class(args.class_size, args.peer_sample), bench.cases()):
                for job, ours, theirs, ratio, goal in rows:
                    verdict = "met" if ratio >= (goal or 0) else "missed"
                    print(f"| {job} | {ours} | {theirs} | {ratio:.1f}× | {goal}×: {verdict} |", flush=True)
            print(f"\n{bench.batch(args.batch_size)}")
        finally:
            subprocess.run([skep, "stop"], check=False)


if __name__ == "__main__":
    main()
