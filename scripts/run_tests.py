"""Set up .venv and CmdStan, then run the tests that are not marked slow.

Further arguments go to pytest: `-m slow` runs the slow tests instead, and `-m ""` runs all.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
CONDA_PREFIX = ROOT / ".cmdstan"
CMDSTAN = CONDA_PREFIX / ("Library/bin" if os.name == "nt" else "bin") / "cmdstan"


def fetch_cmdstan() -> str | None:
    """Point CMDSTAN at an installation; if there can be none, return the reason."""
    if os.environ.get("CMDSTAN"):
        return None
    if not CMDSTAN.is_dir():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            return "none of micromamba, mamba and conda is on the PATH to fetch CmdStan"
        print(f"Fetching CmdStan from conda-forge into {CONDA_PREFIX.name}", flush=True)
        channel = ["--override-channels", "-c", "conda-forge"]
        create = [conda, "create", "-q", "-y", "-p", str(CONDA_PREFIX), *channel, "cmdstan>=2.37"]
        if subprocess.run(create, check=False).returncode:
            return f"{Path(conda).name} could not fetch CmdStan"
    os.environ["CMDSTAN"] = str(CMDSTAN)
    os.environ.setdefault("PYSTANSLAB_CACHE", str(CONDA_PREFIX / "programs"))
    return None


def main() -> int:
    os.chdir(ROOT)
    if not PYTHON.parent.is_dir():
        venv.create(ROOT / ".venv", with_pip=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "-q", "-e", ".[dev]"], check=True)
    obstacle = fetch_cmdstan()
    if obstacle and os.environ.get("CI"):
        sys.exit(f"CI skips nothing, but {obstacle}.")
    pytest = [str(PYTHON), "-m", "pytest", "-q", "-n", "2", "--dist", "worksteal"]
    status = subprocess.run([*pytest, "-m", "not slow", *sys.argv[1:]], check=False).returncode
    if obstacle:
        print(f"The tests that need CmdStan were skipped unless you have it: {obstacle}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
