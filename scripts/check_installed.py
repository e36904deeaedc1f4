"""Check a plain install of leakwise: each model named, or else each shipped, must judge the examples rightly."""

import importlib.util
import platform
import sys
from pathlib import Path

import leakwise

REPOSITORY = Path(__file__).parents[1]
SHIPPED = sorted(path.stem for path in (REPOSITORY / "models").glob("*.onnx"))

if importlib.util.find_spec("torch"):
    sys.exit("torch is installed, so this cannot show that scoring works without it. Use a fresh environment.")

print(f"leakwise {leakwise.__version__}, Python {platform.python_version()}, {leakwise.dsp.instruction_set()}")
for model in sys.argv[1:] or SHIPPED:
    detector = leakwise.Detector(model)
    folder = REPOSITORY / "examples" / "recordings" / detector.recipe.method
    (usual,) = folder.glob("*_no_leak.flac")
    (leaking,) = set(folder.glob("*_leak.flac")) - {usual}
    verdicts = [detector.score_file(path, baseline=usual).verdict for path in (usual, leaking)]
    print(model, *verdicts)
    if verdicts != ["no_leak", "leak"]:
        sys.exit(f"{model} should have said no_leak, then leak.")
