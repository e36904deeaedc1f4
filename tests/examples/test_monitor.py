import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_monitor_raises_and_clears():
    printed = subprocess.check_output([sys.executable, EXAMPLES / "monitor.py"], text=True)
    assert printed.splitlines() == ["  90 s: alarm raised", " 150 s: alarm cleared"]
