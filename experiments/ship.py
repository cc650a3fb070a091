"""Put a trained teacher's weights in the package.

rteach sweep rteach/shipped/tasks.toml --out runs/tasks
python experiments/ship.py runs/tasks tasks
"""

import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
from flax.traverse_util import flatten_dict

from rteach.storage.folder import RunFolder
from rteach.storage.weights import SavedTeachers

sweep, name = sys.argv[1:]
(manifest,) = Path(sweep).rglob("run.json")
saved = SavedTeachers(RunFolder(manifest.parent), name)
layers = saved.load([saved.best_seed()]).weights["params"]
weights = flatten_dict({"params": layers.get("shipped", layers)}, sep="/")  # without any critic
np.savez(files("rteach.shipped") / f"{name}.npz", **{path: x[0] for path, x in weights.items()})
