"""Compiles each notebook's cells into one program against the library, and runs it, without a kernel.

Usage: python3 scripts/run_cells.py, after `cargo build`. A cell that does not end in a semicolon or a brace ends in a
value, which must be able to display itself. With --save, the notebooks keep what their cells showed as their outputs.
With --outputs FOLDER, it only checks the outputs of the notebooks there.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).absolute() / "debug"
END_OF_CELL = "END_OF_CELL"


def check_outputs(notebook: Path) -> None:
    """The kernel goes on after a panic or an error from `?`, and shows as text a value that it could not display."""
    for cell in (cell for cell in json.loads(notebook.read_text())["cells"] if cell["cell_type"] == "code"):
        if cell["execution_count"] is None:
            sys.exit(f"{notebook.name} is not saved with its outputs: run scripts/run_cells.py --save")
        for output in cell["outputs"]:
            if output.get("name") != "stdout" and "text/html" not in output.get("data", {}):
                sys.exit(f"{notebook.name}, cell {cell['id']}: {json.dumps(output)[:500]}")


def program(notebook: Path) -> tuple[str, int]:
    """The source, and how many values it displays."""
    cells = [cell for cell in json.loads(notebook.read_text())["cells"] if cell["cell_type"] == "code"]
    code = ["".join(line for line in cell["source"] if not line.startswith(":")).strip() for cell in cells]
    shown = [cell for cell in code if cell and not cell.endswith((";", "}"))]
    statements = [f"{cell}.evcxr_display();" if cell in shown else cell for cell in code]
    body = "".join(f'{cell}\nprintln!("{END_OF_CELL}");\n' for cell in statements)
    return f"fn main() -> Result<(), Box<dyn std::error::Error>> {{\n{body}\nOk(())\n}}\n", len(shown)


def save(notebook: Path, said: str) -> None:
    """Stores each cell's part of what the program printed, in the form that the kernel gives it."""
    content = json.loads(notebook.read_text())
    cells = [cell for cell in content["cells"] if cell["cell_type"] == "code"]
    for count, (cell, own) in enumerate(zip(cells, said.split(END_OF_CELL + "\n")[:-1], strict=True), 1):
        text, *shown = re.split(r"EVCXR_BEGIN_CONTENT text/html\n(.*)\nEVCXR_END_CONTENT\n", own, flags=re.DOTALL)
        cell["execution_count"] = count
        cell["outputs"] = [{"name": "stdout", "output_type": "stream", "text": text.splitlines(True)}] if text else []
        if shown:
            data = {"text/html": shown[0].splitlines(True)}
            cell["outputs"] += [
                {"data": data, "execution_count": count, "metadata": {}, "output_type": "execute_result"}
            ]
    notebook.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def main() -> None:
    only_outputs, saves = sys.argv[1:2] == ["--outputs"], sys.argv[1:] == ["--save"]
    notebooks = sorted((Path(sys.argv[2]) if only_outputs else ROOT / "notebooks").glob("*.ipynb"))
    for notebook in [] if saves else notebooks:
        check_outputs(notebook)
    environment = os.environ | {"PATH": f"{BUILT}{os.pathsep}{os.environ['PATH']}"}
    library = ["--extern", f"augstudy={BUILT}/libaugstudy.rlib", "-L", f"dependency={BUILT}/deps"]
    for notebook in [] if only_outputs else notebooks:
        source, shown = program(notebook)
        with tempfile.TemporaryDirectory() as folder:
            compile = ["rustc", "--edition=2024", "-Dwarnings", *library, "-o", f"{folder}/cells", "-"]
            subprocess.run(compile, input=source, text=True, check=True)
            said = subprocess.check_output(f"{folder}/cells", cwd=notebook.parent, env=environment, text=True)
        if said.count("EVCXR_BEGIN_CONTENT") != shown or "EVCXR_BEGIN_CONTENT" not in said:
            sys.exit(f"{notebook.name} does not display what its cells end in")
        if saves:
            save(notebook, said)
        print(f"{notebook.name}: {shown} values displayed")


if __name__ == "__main__":
    main()
