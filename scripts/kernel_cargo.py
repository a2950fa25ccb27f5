#!/usr/bin/env python3
"""Cargo as the notebook kernel's rust-analyzer calls it, with the crates that no cell can name left out of `metadata`.

rust-analyzer reads every crate in that graph before the first cell may compile, which takes about 20 seconds for the
library's 380. The kernel's builds do not come through here. KERNEL_CARGO names the real cargo.
"""

import json
import os
import subprocess
import sys
from typing import Any

# Those whose types the library's functions give.
VISIBLE = {"augstudy", "polars", "polars-core", "polars-error", "polars-io", "polars-ops", "polars-utils"}


def prune(metadata: dict[str, Any]) -> None:
    names = {package["id"]: package["name"] for package in metadata["packages"]}
    nodes = {node["id"]: node for node in metadata["resolve"]["nodes"]}
    waiting, reached = list(metadata["workspace_members"]), set()
    # A notebook that asks for polars itself may use any part of it.
    if any(names[other] == "polars" for member in waiting for other in nodes[member]["dependencies"]):
        return
    while waiting:
        node = nodes[waiting.pop()]
        reached.add(node["id"])
        if names[node["id"]] in VISIBLE:
            node["deps"] = [edge for edge in node["deps"] if names[edge["pkg"]] in VISIBLE]
            node["dependencies"] = [edge["pkg"] for edge in node["deps"]]
        waiting += [other for other in node["dependencies"] if other not in reached]
    metadata["packages"] = [package for package in metadata["packages"] if package["id"] in reached]
    metadata["resolve"]["nodes"] = [node for node in nodes.values() if node["id"] in reached]


def main() -> None:
    command = [os.environ["KERNEL_CARGO"], *sys.argv[1:]]
    if "metadata" not in command or "--no-deps" in command:
        os.execv(command[0], command)
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(done.returncode)
    metadata = json.loads(done.stdout)
    prune(metadata)
    print(json.dumps(metadata))


if __name__ == "__main__":
    main()
