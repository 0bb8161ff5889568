"""Builds the wheel. maturin packs a module or a command, and ours holds both.

Usage: backend.py FOLDER [OPTION OF `maturin build` ...]; pip calls `build_wheel`.
There is no source distribution, since maturin would leave the collector out of it.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def build(folder: Path, options: list[str]) -> Path:
    with tempfile.TemporaryDirectory() as scratch:

        def part(name: str, *choice: str) -> Path:
            out = Path(scratch, name)
            subprocess.run(["maturin", "build", *options, *choice, "--out", out], check=True)
            return next(out.glob("*.whl"))

        command = part("command", "-b", "bin", "-m", "crates/warpwave/Cargo.toml")
        wheel = [sys.executable, "-m", "wheel"]
        subprocess.run([*wheel, "unpack", part("module"), "--dest", scratch], check=True)
        unpacked = next(Path(scratch).glob("warpwave-*"))
        with zipfile.ZipFile(command) as archive:
            script = archive.extract(f"{unpacked.name}.data/scripts/warpwave", unpacked)
        Path(script).chmod(0o755)
        subprocess.run([*wheel, "pack", unpacked, "--dest-dir", scratch], check=True)
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(next(Path(scratch).glob("*.whl")), folder))


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    return build(Path(wheel_directory), ["--release", "--compatibility", "linux"]).name


if __name__ == "__main__":
    print(build(Path(sys.argv[1]), sys.argv[2:]))
