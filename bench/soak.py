#!/usr/bin/env python3
"""Runs many mixed jobs at once, checks each result, and then looks for what they left.

Exits with 1 after a hang, a wrong result or a leak.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
HANG_SECONDS = 120

GUEST = """
import java.nio.file.*;
import java.util.*;
public class Guest {
    public static void main(String[] args) throws Exception {
        int n = Integer.parseInt(args[1]);
        switch (args[0]) {
            case "echo" -> System.in.transferTo(System.out);
            case "exit" -> System.exit(n % 100 + 1);
            case "throw" -> throw new IllegalStateException();
            case "spin" -> { while (true); }
            case "flood" -> { while (true) System.out.print("x".repeat(1000)); }
            case "hog" -> { var kept = new ArrayList<byte[]>(); while (true) kept.add(new byte[1 << 20]); }
            case "fresh" -> System.out.print(Files.readString(Files.writeString(Files.createFile(Path.of("/tmp/f")), args[1])));
            case "denied" -> System.out.print(Files.exists(Path.of("/etc/passwd")) ? -1 : n);
            case "threads" -> {
                Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.print(n)));
                for (int i = 0; i < 3; i++) new Thread(System::gc).start();
            }
            default -> System.out.print(n);
        }
    }
}
"""


# A case prints its input, unless an earlier one has left a trace. Some inputs need a fresh cell.
CASES = """
public class Cases {
    static int earlier;
    public static void main(String[] args) throws Exception {
        int n = new java.util.Scanner(System.in).nextInt();
        if (n % 29 == 0 && !new java.io.File("mark").createNewFile()) earlier++;
        System.out.print(java.util.stream.IntStream.of(n).map(i -> i + earlier++).sum());
    }
}
"""


class Job(NamedTuple):
    kind: str
    words: list[str]
    status: str
    output: str | None


WEIGHTS: dict[str, float] = {"hello": 30, "echo": 8, "exit": 8, "throw": 8, "fresh": 8, "denied": 4, "threads": 2, "spin": 1, "flood": 2}
WEIGHTS |= {"hog": 0.5, "source": 6, "broken": 2, "exec": 15, "granted": 4, "cold": 0.5, "killed": 1, "cases": 2}


def make(kind: str, n: int) -> Job:
    def java(options: list[str], status: str, output: str | None, act: str = kind) -> Job:
        return Job(kind, ["run", *options, "guest.jar", act, str(n)], status, output)

    if kind in ("source", "broken"):
        value = str(n) if kind == "source" else "missing"
        Path(f"S{n}.java").write_text(f"class S {{ public static void main(String[] a) {{ System.out.print({value}); }} }}")
        return Job(kind, ["run", f"S{n}.java"], *(("ok", value) if kind == "source" else ("compile-error", "")))
    return {
        "exit": java([], "exit", ""),
        "throw": java([], "exit", ""),
        "spin": java(["--cpu=20ms"], "cpu-limit", ""),
        "killed": java([], "", None, "spin"),
        "flood": java(["--output=5000"], "output-limit", "x" * 5000),
        "hog": java(["--memory=48M"], "memory-limit", ""),
        "cold": java(["--cold"], "ok", str(n)),
        "exec": Job(kind, ["exec", "printf", str(n)], "ok", str(n)),
        "granted": Job(kind, ["exec", "--read=data", "cat", "data/file", "-"], "ok", f"data{n}"),
    }.get(kind, java([], "ok", str(n)))


def attempt_cases(skep: str, n: int, dice: random.Random) -> str:
    """Grades a submission in rewound cells. One time in five, the supervisor is killed on the way."""
    cases = [{"stdin": str(n + i), "expected": str(n + i)} for i in range(12)]
    is_killed = dice.random() < 0.2
    try:
        job = json.dumps({"source": CASES, "cases": cases})
        patience = dice.uniform(0, 0.1) if is_killed else HANG_SECONDS
        output = subprocess.run([skep, "batch"], input=job, capture_output=True, text=True, timeout=patience, check=False).stdout
    except subprocess.TimeoutExpired:
        return "warm" if is_killed else f"job {n} hung"
    return "warm" if json.loads(output)["status"] == "passed" else f"job {n}: {output}"


def attempt(skep: str, n: int) -> tuple[str, str]:
    """The job's kind, and what was wrong, or else `warm` or `cold`."""
    dice = random.Random(n)
    kind = dice.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
    if kind == "cases":
        return kind, attempt_cases(skep, n, dice)
    job = make(kind, n)
    report = Path(f"{n}.json")
    command = [skep, job.words[0], f"--report={report}", *job.words[1:]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            output, errors = process.communicate(str(n), dice.uniform(0, 0.02) if job.kind == "killed" else HANG_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            report.unlink(missing_ok=True)
            return job.kind, "warm" if job.kind == "killed" else f"job {n} hung"
    result = json.loads(report.read_text())
    report.unlink()
    Path(f"S{n}.java").unlink(missing_ok=True)
    if (result["status"], output) != (job.status, job.output) or job.kind == "exit" and process.returncode != n % 100 + 1:
        return job.kind, f"job {n}: {output[:100]!r} {errors!r} {result}"
    return job.kind, "warm" if result["warm"] or job.kind == "broken" else "cold"


def holdings(runtime: Path) -> Counter[str]:
    """What the keepers that listen in `runtime` hold."""
    held: Counter[str] = Counter()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_keeper = (process / "comm").read_text() == "skep-keeper\n"
            if not is_keeper or not any(fd.readlink().parent == runtime for fd in (process / "fd").iterdir()):
                continue
            held["keepers"] += 1
            held["descriptors"] += len(list((process / "fd").iterdir()))
            held["children"] += sum(len(file.read_text().split()) for file in process.glob("task/*/children"))
            held["resident kB"] += int((process / "statm").read_text().split()[1]) * 4
            held["cgroups"] += len(cgroups(f"skep-{process.name}-*"))
        except OSError:
            continue
    return held


def cgroups(pattern: str) -> set[Path]:
    return set(Path("/sys/fs/cgroup").rglob(pattern))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skep", type=Path, default=ROOT / "target/release/skep")
    parser.add_argument("--java", type=Path, default=Path(os.environ.get("SKEP_TOOLS", "/opt/skep"), "jdk-25"))
    parser.add_argument("--jobs", type=int, default=20_000)
    args = parser.parse_args()
    skep, jdk = str(args.skep.resolve()), args.java.resolve()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as pool:
        runtime, earlier = Path(folder, "run"), set(cgroups("skep-*-*"))
        os.chdir(folder)
        os.environ.update(JAVA_HOME=str(jdk), SKEP_RUNTIME_DIR=str(runtime))
        Path("Guest.java").write_text(GUEST)
        Path("data").mkdir()
        Path("data/file").write_text("data")
        for command in ([jdk / "bin/javac", "Guest.java"], [jdk / "bin/jar", "cfe", "guest.jar", "Guest", "Guest.class"]):
            subprocess.run([str(word) for word in command], check=True)
        for options in ([], ["--memory=48M"]):
            subprocess.run([skep, "warm", *options], check=True)

        started, results, held = time.monotonic(), Counter[tuple[str, str]](), []
        for part in (range(args.jobs // 10), range(args.jobs // 10, args.jobs)):
            results.update(pool.map(lambda n: attempt(skep, n), part))
            time.sleep(2)
            held.append(holdings(runtime))
        took = time.monotonic() - started
        subprocess.run([skep, "stop"], check=True)
        time.sleep(1)
        new = set(cgroups("skep-*-*")) - earlier
        orphans = [group for group in new if not Path("/proc", group.name.split("-")[1]).exists()]
        left = [*holdings(runtime), *orphans, *runtime.glob("*.keeper"), *runtime.glob("*.lock")]

    wrong = [outcome for _, outcome in results if outcome not in ("warm", "cold")]
    cold = sum(count for (kind, outcome), count in results.items() if outcome == "cold" and kind != "cold")
    grown = [name for name, count in held[1].items() if count > held[0][name] * (1.5 if name == "resident kB" else 1.1)]
    print(f"{args.jobs} jobs in {took:.0f} s: {len(wrong)} hung or wrong, {cold} cold that could have been warm")
    print(f"held after a tenth of them: {dict(held[0])}\nheld after all: {dict(held[1])}\nleft after `skep stop`: {left}")
    print(*wrong[:20], sep="\n")
    raise SystemExit(bool(wrong or grown or left))


if __name__ == "__main__":
    main()
