"""What the tests of the report draw from."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[3]
RELEASED = ROOT / "tests/release/0.1.0/results.json"
PUBLISHED = sorted(ROOT.glob("experiments/results/*/results.json"))
NASTY = "=😀1+1 </script><script>document.title='ran'</script> 100% a_b \\input{x} | $x$"
MANIFEST = """
title = "<b>Toy</b>"
notes = "How it was set up."
variants.bias = { over = "system_settings.bias", values = [-1, 0, 1], systems = ["pipeline"] }
tables."Figure $1$" = { metrics = ["pick.recall"], rows = ["ilp", "bias=1/pipeline"], plot = true }
quoted = [{ name = "Theirs", source = "A paper, Table 2", figures = { "pick.f1" = 0.123 } }]
"""


def read(path):
    return json.loads(path.read_text("utf-8"))
