"""Fails if the files of a crate import each other in a circle.

A name that is re-exported is followed to the file that defines it. Unit tests are left out.
Arguments name the crates to look at; by default, all are.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

NOT_CODE = re.compile(r'//[^\n]*|r(#*)".*?"\1|\'(?:\\.|[^\'\\])\'|"(?:\\.|[^"\\])*"', re.DOTALL)
USE = re.compile(r"\b(pub(?:\([a-z ]+\))? )?use ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def expand(tree: str) -> Iterator[tuple[str, Module]]:
    """Gives each name that a `use` brings in, with its path."""
    prefixes: list[list[str]] = [[]]
    for item, end in re.findall(r"([^{},]*)([{},]|$)", tree):
        path, _, alias = item.strip().partition(" as ")
        steps = prefixes[-1] + [step for step in path.split("::") if step]
        if end == "{":
            prefixes.append(steps)
        elif path:
            steps = steps[:-1] if steps[-1] == "self" else steps
            yield alias or steps[-1], tuple(steps)
        if end == "}":
            prefixes.pop()


class Crate:
    def __init__(self, source: Path) -> None:
        self.files: dict[Module, Path] = {}
        self.code: dict[Module, str] = {}
        self.imports: dict[Module, dict[str, Module]] = {}
        for file in sorted(source.rglob("*.rs")):
            module = file.relative_to(source).with_suffix("").parts
            module = module[:-1] if module[-1] in ("mod", "lib", "main") else module
            if module[-1:] == ("tests",):
                continue
            code = NOT_CODE.sub("", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
            self.files[module], self.code[module] = file, code
            self.imports[module] = dict(it for _, tree in USE.findall(code) for it in expand(tree))

    def resolve(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names, if that is in this crate."""
        for at, step in enumerate(path):
            imported = self.imports[module].get(step)
            if step in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[step]
            elif (*module, step) in self.files:
                module = (*module, step)
            elif imported and imported[0] != step:
                return self.resolve(module, imported + path[at + 1 :])
            else:
                return module if at > 0 else None
        # A module's name alone uses nothing of it yet.
        return None

    def uses(self, module: Module) -> set[Module]:
        code = self.code[module]
        body = USE.sub("", code)
        words = set(re.findall(r"(?<!mod )\b\w+", body))
        paths = [tuple(path.split("::")) for path in PATH.findall(body)]
        for public, tree in USE.findall(code):
            paths += [path for name, path in expand(tree) if not public or name in words]
        found = {self.resolve(module, path) for path in paths}
        return {other for other in found if other is not None and other != module}


def main() -> int:
    crates = Path(__file__).resolve().parents[2] / "crates"
    failed = False
    for name in sys.argv[1:] or sorted(crate.name for crate in crates.iterdir()):
        crate = Crate(crates / name / "src")
        graph = {module: crate.uses(module) for module in crate.files}
        while True:
            try:
                TopologicalSorter(graph).prepare()
                break
            except CycleError as error:
                circle: list[Module] = error.args[1][::-1]
                names = (str(crate.files[it].relative_to(crates / name / "src")) for it in circle)
                print(f"crates/{name}: " + " uses ".join(names))
                graph[circle[0]].remove(circle[1])
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
