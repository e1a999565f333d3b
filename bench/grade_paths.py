"""A course and a class for each way of grading. The current folder has a copy of bench/assignment."""

import random
import shutil
import zipfile
from pathlib import Path

# Each submission of the class has one of these changes.
MISTAKES = [("", ""), ("", ""), ("ring.after.key", "ring.before.key"), ("misses++", "hits++"), ("< 1", "< 0")]
MOCKITO_JARS = ["mockito-core", "byte-buddy", "byte-buddy-agent", "objenesis"]
MOCKITO = ":".join(f"/usr/share/java/{jar}.jar" for jar in MOCKITO_JARS)
MOCKING = """class MockTest { @org.junit.jupiter.api.Test void mocks() {
    org.junit.jupiter.api.Assertions.assertFalse(org.mockito.Mockito.mock(Cache.class).remove("a")); } }"""
COMMAND = '[[command]]\nname = "style"\nrun = ["grep", "-q", "class", "{sources}"]\n'
PYTHON = "numbers = sorted(map(int, input().split()))\nprint(numbers[len(numbers) // 2])\n"


def write(path: str, text: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_courses() -> dict[str, tuple[str, list[str]]]:
    """By the name of each way: the kind of its class, and the options of `skep test`."""
    for course in ("mocking", "styled"):
        shutil.copytree("tests", course)
    write("mocking/MockTest.java", MOCKING)
    write("mocking/mockito-extensions/org.mockito.plugins.MockMaker", "mock-maker-inline")
    write("styled/grading.toml", COMMAND)
    solution = Path("solution/Cache.java").read_text()
    write("testing/solution/Cache.java", solution)
    write("testing/faulty/order/Cache.java", solution.replace(*MISTAKES[2]))
    write("testing/grading.toml", '[student_tests]\nfaulty = "faulty"\n')
    generator = random.Random(1)
    for number in range(10):
        numbers = [generator.randrange(10**6) for _ in range(1001)]
        for folder in ("ten", "problem/data/secret"):
            write(f"{folder}/{number}.in", " ".join(map(str, numbers)) + "\n")
            write(f"{folder}/{number}.ans", f"{sorted(numbers)[500]}\n")
    write("problem/problem.yaml", "name: Median\n")
    results = "--feedback pages --gradescope gradescope --csv all.csv --canvas canvas.csv --assignment Cache"
    ways = {
        "JUnit, a folder for each student": ("folders", "--tests tests"),
        "JUnit, Canvas's download, with every result": ("canvas", f"--tests tests {results}"),
        "JUnit, Moodle's download of zips": ("moodle", "--tests tests --moodle moodle.csv"),
        "JUnit, a method missing in each": ("lacking", "--tests tests"),
        "JUnit with coverage": ("folders", "--tests tests --coverage"),
        "JUnit with an inline mock": ("folders", f"--tests mocking --lib {MOCKITO}"),
        "JUnit and a command": ("folders", "--tests styled"),
        "students' tests, on a faulty solution": ("tests", "--tests testing"),
        "ten cases, Java": ("java", "--cases ten"),
        "ten cases, Python": ("python", "--cases ten"),
        "a problem of ten cases, Java": ("java", "--problem problem --cpu 2s"),
    }
    return {name: (kind, words.split()) for name, (kind, words) in ways.items()}


def submission(kind: str, number: int) -> tuple[str, str]:
    """Its file's name, and a text that no other has."""
    if kind == "python":
        return "median.py", PYTHON.replace("numbers", f"n{number}")
    if kind == "java":
        return "Median.java", Path("Median.java").read_text().replace("numbers", f"n{number}")
    if kind == "tests":
        return "CacheTest.java", Path("tests/CacheTest.java").read_text().replace("fill", f"fill{number}")
    text = Path("solution/Cache.java").read_text().replace(*MISTAKES[number % len(MISTAKES)])
    text = text.replace("hitRate", "ratio") if kind == "lacking" else text
    return "Cache.java", text.replace("ring", f"ring{number}")


def write_class(kind: str, size: int) -> str:
    """Returns what `--each` is to name."""
    folder = f"{kind}-{size}"
    for number in range(size):
        name, text = submission(kind, number)
        if kind == "canvas":
            write(f"{folder}/student{number}_{number + 100}_{number + 9000}_{name}", text)
        elif kind == "moodle":
            own = Path(f"{folder}/Student {number}_{number + 100}_assignsubmission_file")
            own.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(own / "work.zip", "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(f"work/src/{name}", text)
        else:
            write(f"{folder}/{number:05}/{name}", text)
    return shutil.make_archive(folder, "zip", folder) if kind in ("canvas", "moodle") else folder
