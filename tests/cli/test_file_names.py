"""A word that names an existing file is a file, whatever it looks like."""

import shutil
from pathlib import Path

import pytest
from support import sh

pytestmark = pytest.mark.usefixtures("corpus")

NAMES = ["x; touch ran |", "ark:touch ran |", "scp,p:touch ran |", "ark:data", "raw.ark:12", "a|b", " a", "| touch ran"]
COMMANDS = ['ark "$F"', 'ark "ark:./$F"', 'ark data/feats.scp --aligned-with "$F"', 'check "$F"']


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", NAMES)
def test_an_archive_is_read(monkeypatch, name, command):
    monkeypatch.setenv("F", name)
    shutil.copy("mfcc/raw.ark", name)
    result = sh(f"kaldicheck {command} --json report.json")
    assert (result.status, result.report["tables"][-1]["records"], Path("ran").exists()) == (0, 40, False)


@pytest.mark.parametrize("command", ["check", "data", "data --run-commands"])
@pytest.mark.parametrize("name", ["x; touch ran |", "ark:touch ran; cat data"])
def test_a_directory_is_read(monkeypatch, name, command):
    monkeypatch.setenv("F", name)
    result = sh(f'cp -r data "$F"; kaldicheck {command} --json report.json "$F"')
    assert (result.status, result.report["tables"][0]["records"], Path("ran").exists()) == (0, 40, False)


def test_a_command_that_names_no_file_is_run():
    assert sh("kaldicheck ark --json report.json 'ark:cat mfcc/raw.ark |'").report["tables"][0]["records"] == 40


def test_a_glob_gives_no_option():
    result = sh("cd mfcc; touch -- '--aligned-with=touch ran |'; kaldicheck ark *")
    assert (result.status, "also a file" in result.err, Path("mfcc/ran").exists()) == (2, True, False)
    assert "holds no records" in sh("cd mfcc; kaldicheck ark -- *").out
