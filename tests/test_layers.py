"""The package's shape: what imports what, and what a plain import gives."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "base config methods",
    "geometry constraints cluster encoders data metrics",
    "state models query learn",
    "loop",
    "workdir",
    "report bench estimators web commands main __init__",
]


def test_a_layer_imports_only_from_itself_and_those_below():
    height = {name: at for at, names in enumerate(LAYERS) for name in names.split()}
    for path in (ROOT / "ccjax").rglob("*.py"):
        own = height[path.relative_to(ROOT / "ccjax").parts[0].removesuffix(".py")]
        for dotted, listed in re.findall(r"from ccjax(?:\.(\w+)| import (.*))", path.read_text()):
            for name in [dotted] if dotted else [part.split()[0] for part in listed.split(",")]:
                assert height[name] <= own, f"{path} imports {name}"


def test_every_name_in_the_manual_works_after_a_plain_import():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    names = {n for page in pages for n in re.findall(r"\bccjax(?:\.\w+)+", page.read_text("utf-8"))}
    assert {"ccjax.data.load", "ccjax.constraints.utility", "ccjax.commands.simulate"} <= names
    subprocess.run([sys.executable, "-c", "\n".join(["import ccjax", *sorted(names)])], check=True)


def test_the_commands_start_without_scikit_learn():
    imports = "import sys, ccjax.commands.cluster, ccjax.commands.label, ccjax.models.default"
    subprocess.run(
        [sys.executable, "-c", f"{imports}; sys.exit('sklearn' in sys.modules)"], check=True
    )
