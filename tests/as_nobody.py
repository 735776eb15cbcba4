#!/usr/bin/env python3
"""For root: `as_nobody.py COMMAND...` runs the command as the user nobody, with an empty home.

If Python or the checkout is in a directory that only root may enter, a private mount namespace shows that part of it.
No permission changes.
"""

import os
import sys

from support import as_nobody_function

SCRIPT = """
HOME=$(mktemp -d /var/tmp/kaldicheck-home.XXXXXX)
trap 'rm -rf "$HOME"' EXIT
chown nobody "$HOME"
export HOME USER=nobody LOGNAME=nobody HYPOTHESIS_STORAGE_DIRECTORY=$HOME/hypothesis
unset XDG_CACHE_HOME XDG_RUNTIME_DIR
cd "$PWD"
as_nobody "$@"
"""

if __name__ == "__main__":
    if os.geteuid() != 0 or not sys.argv[1:]:
        sys.exit(__doc__)
    os.execvp("unshare", ["unshare", "--mount", "bash", "-ec", as_nobody_function() + SCRIPT, "bash", *sys.argv[1:]])
