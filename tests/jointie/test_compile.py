import subprocess
import sys

CHECK = """
import gc, importlib, pkgutil, jointie
from numba.core.dispatcher import Dispatcher

jointie.compile()
for package in map(importlib.import_module, ("jointie.solvers", "jointie.mln", "jointie.batches")):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
compiled = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
ours = [each for each in compiled if each.__module__.startswith("jointie.")]
called_by_kernels = {name for each in ours for name in each.py_func.__code__.co_names}
outermost = [each for each in ours if each.__name__ not in called_by_kernels]
assert len(outermost) > 30
print(sorted(each.__name__ for each in outermost if not each.signatures))
"""


def test_compile_leaves_no_kernel_for_later():
    done = subprocess.run([sys.executable, "-c", CHECK], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
