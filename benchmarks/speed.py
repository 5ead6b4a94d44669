"""Run the speed benchmarks, each in a process of its own.

python benchmarks/speed.py                      all parts
python benchmarks/speed.py features 200 10000   one part, with its arguments
"""

import subprocess
import sys
from pathlib import Path

DIRECTORY = Path(__file__).parent
PARTS = {"targets": DIRECTORY / "targets.py"} | {
    path.stem.removesuffix("_speed"): path for path in sorted(DIRECTORY.glob("*_speed.py"))
}

if __name__ == "__main__":
    for part in sys.argv[1:2] or PARTS:
        subprocess.run([sys.executable, PARTS[part], *sys.argv[2:]], check=True)
