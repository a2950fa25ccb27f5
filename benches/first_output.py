"""Times each notebook's first output, from the launch of Jupyter, with the kernel's build already made.

Usage: python3 benches/first_output.py [NOTEBOOK...], after .ci/notebooks.
"""

import json
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "notebooks"


def seconds(path: Path) -> float:
    notebook = json.loads(path.read_text())
    notebook["cells"] = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"][:1]
    with tempfile.NamedTemporaryFile("w", dir=FOLDER, suffix=".ipynb") as file:
        json.dump(notebook, file)
        file.flush()
        started = time.time()
        command = [str(FOLDER / "jupyter"), "nbconvert", "--to", "notebook", "--execute", "--stdout", file.name]
        said = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)
    # The kernel prints a line of its own first.
    [cell] = json.loads(said[said.index("{") :])["cells"]
    if not cell["outputs"]:
        sys.exit(f"the first cell of {path.name} shows nothing")
    return datetime.fromisoformat(cell["metadata"]["execution"]["iopub.status.idle"]).timestamp() - started


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or sorted(FOLDER.glob("*.ipynb")):
        print(f"{path.name}: {seconds(path):.0f} s", flush=True)
