"""The progress bar shows only on a terminal, and only once the work has proved long."""

import contextlib
import fcntl
import os
import struct
import subprocess
import sys
import termios

WORK = """
import sys, time
from kaldicheck.render.progress import progress_bar
with progress_bar("record") as progress:
    for done in range({steps}):
        progress and progress(1000 * done, {share})
        time.sleep(0.2)
print("tqdm" in sys.modules)
"""


def run(steps, share="done / 10", on_terminal=True):
    """Whether tqdm was loaded, and what went to stderr."""
    reading, writing = os.openpty() if on_terminal else os.pipe()
    if on_terminal:
        fcntl.ioctl(writing, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [sys.executable, "-c", WORK.format(steps=steps, share=share)]
    loaded = subprocess.run(command, stdout=subprocess.PIPE, stderr=writing, check=True).stdout
    os.close(writing)
    shown = b""
    with open(reading, "rb", buffering=0) as file, contextlib.suppress(OSError):  # a closed terminal ends in EIO
        while data := file.read(4096):
            shown += data
    return loaded.strip() == b"True", shown.decode()


def test_long_work_on_a_terminal_shows_a_bar_and_clears_it():
    loaded, shown = run(6)
    assert loaded
    assert "50%  5,000 records" in shown
    assert ("\n" in shown, shown.split("\r")[-2].strip()) == (False, "")


def test_a_stream_shows_only_its_count():
    shown = run(6, share=None)[1]
    assert ("5,000 records" in shown, "%" in shown) == (True, False)


def test_short_work_and_work_off_a_terminal_show_nothing_and_load_nothing():
    assert run(1) == run(6, on_terminal=False) == (False, "")
