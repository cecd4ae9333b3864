"""Run as a program: use a model in every way that a server does, then list the libraries that this imported.

The arguments are the model and any more modules to import.
"""

import sys
from importlib import import_module

from tabpilot.scoring.model import load
from tabpilot.serve.answers import rehearse

if __name__ == "__main__":
    rehearse(load(sys.argv[1], trust=True))
    for name in sys.argv[2:]:
        import_module(name)
    print("\n" + " ".join(sorted({name.partition(".")[0] for name in sys.modules})))
