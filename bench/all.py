#!/usr/bin/env python3
"""Runs the benchmarks one after another, and with --write puts their figures into docs/performance/.

A page has a block for each benchmark, from `<!-- figures: NAME -->` to `<!-- end -->`. The block of
a benchmark that fails, or whose peer is missing, is left as it is, and the exit status is 1.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = {
    "MONPOLY": "MonPoly's executable",
    "STATICMON": "a folder with a StaticMon monitor named for each workload",
    "NUSMV": "NuSMV's executable",
    "CODEC": "commons-codec 1.15, unpacked",
}
BUILDS = ["cargo build --release", "cargo build --release -p skep-class -p skep-gate --examples"]


@dataclass(frozen=True)
class Benchmark:
    name: str  # the area, which names the page, and then perhaps a hyphen and a part
    command: str  # a script, or an example beside skep; a word of PEERS stands for its path
    is_long: bool = False

    @property
    def area(self) -> str:
        return self.name.split("-")[0]

    @property
    def page(self) -> Path:
        return ROOT / f"docs/performance/{self.area}.md"


BENCHMARKS = [
    Benchmark("run", "bench/run.py --runs 12"),
    Benchmark("run-soak", "bench/soak.py", is_long=True),
    Benchmark("check-speed", "bench/check.py --only speed"),
    Benchmark("check-interfaces", "bench/check.py --only interfaces"),
    Benchmark("check-admission", "bench/check.py --only admission"),
    Benchmark("check-agreement", "bench/check.py --mutants 100000", is_long=True),
    Benchmark("gate", "bench/gate.py"),
    Benchmark("monitor-peers", "bench/monitor.py --monpoly MONPOLY --staticmon STATICMON --patience 2"),
    Benchmark("monitor-interfaces", "bench/monitor_interfaces.py"),
    Benchmark("monitor-formats", "bench/monitor_formats.py"),
    Benchmark("monitor-decisions", "examples/decisions"),
    Benchmark("monitor-agreement", "bench/monitor_agreement.py --monpoly MONPOLY", is_long=True),
    Benchmark("grade", "bench/grade.py --runs 7 --peer-sample 20"),
    Benchmark("grade-paths", "bench/grade.py --paths", is_long=True),
    Benchmark("grade-library", "bench/grade.py --library CODEC --lib /usr/share/java/commons-lang3.jar", is_long=True),
    Benchmark("serve", "bench/serve.py latency throughput --size 9"),
    Benchmark("serve-cluster", "bench/serve.py cluster", is_long=True),
    Benchmark("serve-soak", "bench/serve.py soak", is_long=True),
    Benchmark("plugin", "bench/plugin.py"),
    Benchmark("flow-verdicts", "bench/flow.py --only verdicts --nusmv NUSMV", is_long=True),
    Benchmark("flow-speed", "bench/flow.py --only speed --nusmv NUSMV"),
    Benchmark("flow-interfaces", "bench/flow.py --only interfaces"),
    Benchmark("flow-guard", "bench/flow.py --only guard --rounds 3"),
    Benchmark("mesh", "bench/mesh.py"),
]


class NotMeasured(Exception):
    pass


def command(benchmark: Benchmark, args: argparse.Namespace) -> list[str | Path]:
    program, *words = benchmark.command.split()
    paths: dict[str, Path] = {}
    for peer in PEERS.keys() & words:
        paths[peer] = getattr(args, peer.lower())
        if not paths[peer] or not paths[peer].exists():
            raise NotMeasured(f"it needs {PEERS[peer]}: give its path with --{peer.lower()}")
    if program.endswith(".py"):
        return [sys.executable, ROOT / program, *(paths.get(word, word) for word in words), "--skep", args.skep]
    if not (args.skep.parent / program).exists():
        raise NotMeasured(f"it needs {args.skep.parent / program}")
    return [args.skep.parent / program, *words]


def measure(words: list[str | Path]) -> str:
    # Not a pipe, which a process that the benchmark left behind would hold open.
    with tempfile.TemporaryFile("w+") as output:
        status = subprocess.run(words, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=output, check=False).returncode
        output.seek(0)
        figures = output.read().strip()
    print(figures, flush=True)
    if status != 0 or not figures:
        raise NotMeasured(f"it failed, with status {status}")
    return figures


def busy_share() -> float:
    """The share of the processors' time that goes to other work, over half a second."""

    def ticks() -> list[int]:
        return [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]

    before = ticks()
    time.sleep(0.5)
    spent = [now - then for now, then in zip(ticks(), before, strict=True)]
    return 1 - (spent[3] + spent[4]) / sum(spent)


def setting(skep: Path) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernel = ".".join(re.findall(r"\d+", platform.release())[:2])
    # A benchmark's own processes may take a moment to go.
    state = "idle" if any(busy_share() < 0.1 for _ in range(6)) else "busy"
    cores = f"{len(os.sched_getaffinity(0))} {state} cores ({models[0] if models else platform.machine()})"
    return f"as {'a user' if os.geteuid() else 'root'} on {cores}, Linux {kernel}, with a `{skep.parent.name}` build"


def around_block(benchmark: Benchmark) -> tuple[str, str]:
    """The page's text before and after the benchmark's figures."""
    before, start, rest = benchmark.page.read_text().partition(f"<!-- figures: {benchmark.name} -->\n")
    figures, end, after = rest.partition("<!-- end -->\n")
    if not end or "<!-- figures:" in figures:
        raise NotMeasured(f"{benchmark.page} has no block for it")
    return before + start, end + after


def run(benchmark: Benchmark, args: argparse.Namespace) -> None:
    words, where = command(benchmark, args), setting(args.skep)
    figures = measure(words)
    if args.write:
        before, after = around_block(benchmark)
        # Lines that are no table would run together as a paragraph.
        if not figures.startswith("|"):
            figures = "\n".join(f"    {line}" for line in figures.splitlines())
        benchmark.page.write_text(f"{before}{figures}\n\nMeasured by `{benchmark.command}`, {where}.\n{after}")


def choose(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[Benchmark]:
    known = sorted({name for each in BENCHMARKS for name in (each.area, each.name)})
    if unknown := set(args.names).difference(known):
        parser.error(f"no benchmark is called {min(unknown)}; there are {', '.join(known)}")
    return [
        each
        for each in BENCHMARKS
        if each.name in args.names or ((not args.names or each.area in args.names) and (args.long or not each.is_long))
    ]


def obstacles(chosen: list[Benchmark], args: argparse.Namespace) -> dict[str, str]:
    """What is known beforehand to stop a benchmark, so that nobody waits to learn it."""
    found = {}
    for benchmark in chosen:
        try:
            around_block(benchmark)
            command(benchmark, args)
        except NotMeasured as reason:
            found[benchmark.name] = str(reason)
    listed = {each.command.split()[0] for each in BENCHMARKS} | {"bench/all.py"}
    for script in [] if args.names else (ROOT / "bench").glob("*.py"):
        if f"bench/{script.name}" not in listed and '"__main__"' in script.read_text():
            found[script.name] = "it is not among the BENCHMARKS of bench/all.py"
    return found


def main() -> None:
    def absolute(path: str) -> Path:
        return Path(path).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="an area, or one benchmark [default: every area]")
    parser.add_argument("--write", action="store_true", help="rewrite the figures in docs/performance/")
    parser.add_argument("--long", action="store_true", help="also the soak and differential runs")
    parser.add_argument("--list", action="store_true", help="print the chosen benchmarks, and run nothing")
    parser.add_argument("--skep", type=absolute, help="a built skep, with examples/ beside it [default: build it]")
    for peer, what in PEERS.items():
        parser.add_argument(f"--{peer.lower()}", type=absolute, metavar="PATH", help=what)
    args = parser.parse_args()
    chosen = choose(parser, args)
    if args.list:
        print(*(f"{each.name:20} {each.command}" for each in chosen), sep="\n")
        return
    if not args.skep:
        needs_examples = any(each.name in ("check-admission", "monitor-decisions") for each in chosen)
        for build in BUILDS[: 1 + needs_examples]:
            subprocess.run(build.split(), cwd=ROOT, check=True)
        args.skep = ROOT / "target/release/skep"

    missing = obstacles(chosen, args)
    for name, why in missing.items():
        print(f"{name} will not be measured: {why}", file=sys.stderr)
    for benchmark in (each for each in chosen if each.name not in missing):
        print(f"\n## {benchmark.name}\n", flush=True)
        started = time.monotonic()
        try:
            run(benchmark, args)
        except NotMeasured as reason:
            missing[benchmark.name] = str(reason)
        print(f"\n({time.monotonic() - started:.0f} s)", flush=True)
    sys.exit("\n".join(f"{name} was not measured: {why}" for name, why in missing.items()) or None)


if __name__ == "__main__":
    main()
