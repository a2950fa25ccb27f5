"""Fails if the library's files import each other in a circle, or a module imports one that it should not know.

A name that a file re-exports counts as imported from the file that defines it. So does a method that a file adds to
another module's type, if no other function has its name. Tests are left out.
"""

import graphlib
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
# Data moves from left to right, so none of these may use a later one.
PIPELINE = ["study", "data", "augment", "study_file", "train", "results", "protocol", "analysis", "report", "runner"]
# What is behind the trait `Trainer`, and the one module of the pipeline that may use it.
BEHIND_THE_SEAM = {"nn": "augment", "models": "augment", "finetune": "runner", "linear": "runner"}

Name = tuple[str, ...]


def module_of(path: Path) -> Name:
    parts = path.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def code_of(path: Path) -> str:
    code = re.sub(r"^\s*//.*|\(in crate::[\w:]+\)", "", path.read_text(), flags=re.M)
    code = re.split(r"^#\[cfg\((?:all\()?test\b.*\n(?:pub\S* )?mod \w+ \{", code, flags=re.M)[0]
    return re.sub(r"#\[cfg\((?:all\()?test\b.*\n\s*(?:pub\S* )?(?:use|mod) [^;]*;", "", code)


def expand(tree: str) -> Iterator[tuple[Name, str]]:
    """Each path of a `use` tree, with the name that it brings in."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = [group[1] + item.strip() for item in group[2].split(",") if item.strip()]
        tree = tree[: group.start()] + ",".join(items) + tree[group.end() :]
    for item in tree.split(","):
        written, _, alias = item.strip().partition(" as ")
        path = tuple(part for part in written.split("::") if part != "self")
        yield path, alias or path[-1]


class Library:
    def __init__(self) -> None:
        files = {module_of(path): code_of(path) for path in SOURCE.rglob("*.rs") if "bin" not in path.parts}
        self.code: dict[Name, str] = {}
        waiting: list[Name] = [()]
        while waiting:
            module = waiting.pop()
            self.code[module] = files[module]
            waiting += [(*module, child) for child in re.findall(r"^(?:pub\S* )?mod (\w+);", files[module], re.M)]
        functions = [(name, module) for module, code in self.code.items() for name in re.findall(r"fn (\w+)", code)]
        counts = Counter(name for name, _ in functions)
        self.methods = {
            name: module
            for module, code in self.code.items()
            for owner, body in re.findall(r"^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{$(.*?)^\}", code, re.M | re.S)
            if not re.search(rf"\b(struct|enum) {owner}\b", code)
            for name in re.findall(r"pub\S* fn (\w+_\w+)", body)
            if counts[name] == 1
        }
        self.names = {
            module: {
                name: path
                for tree in re.findall(r"^\s*(?:pub\S* )?use ([^;]+);", code, re.M)
                for path, name in expand(tree)
            }
            for module, code in self.code.items()
        }

    def definer(self, module: Name, path: Name) -> Name | None:
        """The module that defines what `path` means in `module`, or None if that is another crate's."""
        if not path:
            return module
        first, rest = path[0], path[1:]
        if first in ("crate", "super"):
            start = () if first == "crate" else module[:-1]
        elif (*module, first) in self.code:
            start = (*module, first)
        elif first in self.names[module] and self.names[module][first][0] != first:
            return self.definer(module, self.names[module][first] + rest)
        else:
            return None
        is_own = bool(rest) and rest[0] != "super" and (*start, rest[0]) not in self.code
        return start if is_own and rest[0] not in self.names[start] else self.definer(start, rest)

    def imports(self, module: Name) -> set[Name]:
        code = re.sub(r"^\s*(?:pub\S* )?use [^;]+;", "", self.code[module], flags=re.M)
        used = [path for name, path in self.names[module].items() if re.search(rf"\b{re.escape(name)}\b", code)]
        written = [tuple(path.split("::")) for path in re.findall(r"\b[a-z_]\w*(?:::\w+)+", code)]
        found = {self.definer(module, path) for path in used + written}
        found |= {self.methods.get(name) for name in re.findall(r"[.:](\w+)\(", code)}
        return {
            other
            for other in found
            if other is not None
            and other != module
            and re.search(r"\b(fn|struct|enum|const|static|type|trait|macro_rules)\b", self.code[other])
        }


def main() -> None:
    library = Library()
    graph = {module: library.imports(module) for module in library.code}
    faults = [
        f"{'/'.join(module)} uses {'/'.join(other)}, which comes after it"
        for module, others in sorted(graph.items())
        for other in sorted(others)
        if module and other and module[0] in PIPELINE and other[0] in PIPELINE[PIPELINE.index(module[0]) + 1 :]
    ]
    faults += [
        f"{'/'.join(module)} uses {'/'.join(other)}, which is behind the trait Trainer"
        for module, others in sorted(graph.items())
        for other in sorted(others)
        if module and other and module[0] in PIPELINE and BEHIND_THE_SEAM.get(other[0], module[0]) != module[0]
    ]
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            break
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            faults.append("a circle: " + " -> ".join("/".join(module) for module in circle))
            graph[circle[0]].discard(circle[1])
    print("\n".join(faults) or f"No import circle among {len(graph)} files.")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
