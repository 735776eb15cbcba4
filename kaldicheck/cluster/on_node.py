"""on_node.py BASH TEXT NAME SETTING...: kept for jobs that name this path. cli/node_start.py does the work."""

import os
import sys

if __name__ == "__main__":
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    os.execv(sys.executable, [sys.executable, "-E", os.path.join(package, "cli", "node_start.py"), *sys.argv[1:]])
