#!/usr/bin/env python3
"""Times `skep check` beside HotSpot and jdeps, and admission; or compares verdicts with HotSpot's."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("SKEP_TOOLS", "/opt/skep"))
JAVA_TOOLS = ROOT / "crates/cli/tests/check/java"
SYSTEM = Path("/usr/share/java")
JARS = [SYSTEM / f"{name}.jar" for name in ("guava", "clojure", "scala-compiler", "groovy-all")]
LEAST_LEAD = 12
MOST_ADMISSION_MS = 0.3
HELLO = 'public class Hello { public static void main(String[] a) { System.out.println("hi"); } }'

# HotSpot verifies methods in the order of their names' addresses, which these settings shuffle.
ALLOCATORS = ["perturb=0"] * 3 + ["tcache_count=0", "mmap_threshold=0", "arena_max=1", "mxfast=0"]

Command = Sequence[str | Path]


def lines(command: Command, allocator: str = ALLOCATORS[0]) -> list[list[str]]:
    """The first two columns of what a command prints."""
    environment = os.environ | {"GLIBC_TUNABLES": f"glibc.malloc.{allocator}"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return [line.split("\t")[:2] for line in done.stdout.splitlines()]


def seconds(command: Command, runs: int) -> float:
    """The median wall time of the whole process."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
        times.append(time.perf_counter() - start)
        if status not in (0, 1):
            sys.exit(f"failed: {command}")
    return statistics.median(times)


def oracle(home: Path, work: Path) -> list[str | Path]:
    return [home / "bin/java", "-cp", work, "HotSpotVerdict"]


def class_megabytes(jar: Path) -> float:
    with zipfile.ZipFile(jar) as archive:
        return sum(e.file_size for e in archive.infolist() if e.filename.endswith(".class")) / 1e6


def speed(args: argparse.Namespace, work: Path) -> None:
    home, skep = args.java[0], [args.skep, "check", "--java", args.java[0]]
    peers: list[tuple[str, Command]] = [
        ("--verdicts", oracle(home, work)),
        ("--verdicts", [home / "bin/java", JAVA_TOOLS / "HotSpotVerdict.java"]),
        ("", [home / "bin/jdeps", "--multi-release", "base"]),
    ]
    print("| Input | MB | `--verdicts` | Oracle, compiled | Oracle, from source | Check | jdeps |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for jars in [[jar] for jar in args.jars] + [args.jars] * (len(args.jars) > 1):
        cells = [jars[0].name if len(jars) == 1 else "all", f"{sum(map(class_megabytes, jars)):.1f}"]
        ours: dict[str, float] = {}
        for mode, peer in peers:
            if mode not in ours:
                ours[mode] = seconds([*skep, *mode.split(), *jars], 9)
                cells.append(f"{ours[mode] * 1e3:.0f} ms")
            theirs = seconds([*peer, *jars], args.runs)
            outcome = "met" if theirs / ours[mode] >= LEAST_LEAD else "missed"
            cells.append(f"{theirs * 1e3:.0f} ms: {theirs / ours[mode]:.1f}×, {outcome}")
        print(f"| {' | '.join(cells)} |")


def interfaces(args: argparse.Namespace, work: Path) -> None:
    """Each kind of input and of output, on jars other than those of `speed`."""
    small, large = SYSTEM / "commons-lang3.jar", SYSTEM / "eclipse-jdt-core.jar"
    print("| Input | MB | `--verdicts` | Text | `--json` | `--sarif` |\n|---|--:|--:|--:|--:|--:|")
    for jar in (small, large):
        folder, war = work / jar.stem, work / f"{jar.stem}.war"
        with zipfile.ZipFile(jar) as archive:
            archive.extractall(folder)
        with zipfile.ZipFile(war, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(jar, f"WEB-INF/lib/{jar.name}")
        for name, path in ((jar.name, jar), ("as a folder", folder), ("inside a war", war)):
            command = [args.skep, "check", "--java", args.java[0], path]
            cells = [
                # The verdicts are on a jar's own entries, and not on the jars inside it.
                "" if (mode, path) == ("--verdicts", war) else f"{seconds([*command, *mode.split()], 5) * 1e3:.0f} ms"
                for mode in ("--verdicts", "", "--json", "--sarif")
            ]
            print(f"| {name} | {class_megabytes(jar):.1f} | {' | '.join(cells)} |")


def admission(args: argparse.Namespace, work: Path) -> None:
    if not args.admit.exists():
        sys.exit("first run: cargo build --release -p skep-class --example admit")
    (work / "Hello.java").write_text(HELLO)
    home = args.java[0]
    subprocess.run([home / "bin/javac", "-d", work, work / "Hello.java"], check=True)
    hello: list[str | Path] = ["Hello", work / "Hello.class"]
    jars = [SYSTEM / f"scala-{part}.jar" for part in ("compiler", "library", "reflect")]
    large: list[str | Path] = ["scala.tools.nsc.Main", *jars]
    print("| Admitting, in a fresh process | ms | Target |\n|---|--:|---|")
    for name, deny, guest, is_cached in [
        ("hello", "", hello, False),
        ("hello, with a denial", "network", hello, False),
        ("the Scala compiler", "", large, False),
        ("the same, with a denial", "java.sql.*", large, False),
        ("the same, a second time", "java.sql.*", large, True),
    ]:
        caches = [work / ("cache" if is_cached else f"{name}-{run}") for run in range(21)]
        times = [float(lines([args.admit, home, cache, deny, *guest])[0][0]) for cache in caches]
        median = statistics.median(times)
        outcome = ("met" if median < MOST_ADMISSION_MS else "missed") if guest is hello else ""
        print(f"| {name} | {median:.2f} | {outcome} |")


def compare(args: argparse.Namespace, work: Path, name: str, inputs: Command, original: Path | None) -> bool:
    """Mutants, which have an `original`, are one class each, so those in doubt can be judged alone."""
    agreed, options = True, ["--class-path", str(original)] * bool(original)
    for home in args.java:
        ours = lines([args.skep, "check", "--verdicts", "--java", home, *options, *inputs])
        theirs = lines([*oracle(home, work), *options, *inputs])
        differing = [at for at, (one, other) in enumerate(zip(ours, theirs, strict=True)) if one != other]
        unseen = [at for at in differing if "ok" not in (ours[at][1], theirs[at][1])]
        verdicts, errors = len(differing) - len(unseen), len(unseen)
        for turn, allocator in enumerate(ALLOCATORS * 2):
            if not unseen:
                break
            again = Random(turn).sample(unseen, len(unseen)) if original else range(len(ours))
            judged = [inputs[at] for at in again] if original else inputs
            answers = dict(zip(again, lines([*oracle(home, work), *options, *judged], allocator), strict=True))
            unseen = [at for at in unseen if answers[at] != ours[at]]
        agreed &= verdicts == 0
        print(f"| {name} | {home.name} | {len(ours):,} | {verdicts} | {errors} | {len(unseen)} |")
    return agreed


def agreement(args: argparse.Namespace, work: Path) -> None:
    print("| Input | JDK | Classes | Other verdict | Other error | Of those, never HotSpot's |")
    print("|---|---|--:|--:|--:|--:|")
    agreed = compare(args, work, "the jars", args.jars, None)
    count = args.mutants // len(args.jars)
    for number, jar in enumerate(args.jars if count else []):
        out = work / str(number)
        java = args.java[0] / "bin/java"
        subprocess.run([java, "-cp", work, "Mutants", jar, out, str(count), "1"], check=True)
        mutants = [out / str(mutant) for mutant in range(count)]
        agreed &= compare(args, work, f"mutants of {jar.name}", mutants, jar)
    sys.exit(0 if agreed else 1)


def main() -> None:
    parts = {part.__name__: part for part in (speed, interfaces, admission)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jars", nargs="*", type=Path, default=JARS)
    parser.add_argument("--skep", type=Path, default=ROOT / "target/release/skep")
    parser.add_argument("--admit", type=Path, help="examples/admit [default: beside skep]")
    parser.add_argument("--java", type=Path, action="append", help="a JDK; repeatable")
    parser.add_argument("--runs", type=int, default=3, help="how often to run each peer")
    parser.add_argument("--mutants", type=int, help="compare verdicts, on this many mutants too")
    parser.add_argument("--only", choices=parts, help="time only this part")
    args = parser.parse_args()
    args.java = args.java or [TOOLS / "jdk-17", TOOLS / "jdk-25"]
    args.admit = args.admit or args.skep.parent / "examples/admit"
    with tempfile.TemporaryDirectory() as folder:
        work, sources = Path(folder), JAVA_TOOLS.glob("*.java")
        subprocess.run([TOOLS / "jdk-17/bin/javac", "-d", work, *sources], check=True)
        if args.mutants is not None:
            agreement(args, work)
        for name in [args.only] if args.only else parts:
            parts[name](args, work)
            print()


if __name__ == "__main__":
    main()
