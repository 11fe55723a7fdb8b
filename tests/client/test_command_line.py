"""What depends on CLI11: the manual pages, the completions, and words that it might take."""

import gzip
import re
import subprocess
from pathlib import Path

import pytest

from support.programs import output_of
from support.server import BIN

PACKAGING = Path(__file__).parents[2] / "packaging"


def manual_of(program, folder):
    output_of(PACKAGING / "manual.sh", BIN / program, folder / "page.gz")
    return gzip.decompress((folder / "page.gz").read_bytes()).decode().replace(r"\-", "-")


def completions(typed):
    words = " ".join(f"'{word}'" for word in typed.split(" "))
    program = f"""source {PACKAGING}/completions.bash; COMP_WORDS=({words})
                  COMP_CWORD={typed.count(" ")}; _cuckoo_tool; echo "${{COMPREPLY[@]}}" """
    return subprocess.check_output(["bash", "-c", program], text=True,
                                   env={"PATH": f"{BIN}:/usr/bin"}).split()


@pytest.mark.parametrize("program", ["cuckood", "cuckoo-cli", "cuckoo-bench"])
def test_a_manual_has_an_entry_for_every_option_in_the_help(program, tmp_path):
    named = set(re.findall(r"[,\n] {0,10}(--[a-z0-9-]+)", output_of(BIN / program, "--help")))
    entries = re.findall(r"^\.TP\n.*(--[a-z0-9-]+)", manual_of(program, tmp_path), re.MULTILINE)
    assert "--version" in named and named <= set(entries)


def test_each_command_is_in_the_manual_whole_with_its_own_options(tmp_path):
    parts = dict(part.split("\n", 1) for part in manual_of("cuckoo-cli", tmp_path).split(".SS "))
    assert list(parts)[1:] == completions("cuckoo-cli ")
    assert "whose key starts so" in parts["delete-prefix"]
    assert r"\fB--ttl\fR \fITIME\fR" in parts["set"] and "--ttl" not in parts["get"]


@pytest.mark.parametrize("typed, offered", [
    ("cuckoo-cli delete-", ["delete-prefix"]),
    ("cuckoo-cli delete-prefix de", []),
    ("cuckoo-cli --timeout 5s set k --t", ["--timeout", "--tls", "--tls-ca", "--tls-cert",
                                           "--tls-key", "--tls-name", "--ttl"]),
    ("cuckoo-cli get k --tt", []),
    ("cuckoo-cli record --o", ["--output"]),
    ("cuckoo-cli STATS s", ["settings", "slabs"]),
    ("cuckoo-bench --li", []),
])
def test_completions_follow_the_command(typed, offered):
    assert sorted(completions(typed)) == offered


@pytest.mark.parametrize("word", ["{}", "%%", "++", "[[aa]]"])
def test_a_word_that_is_syntax_to_the_parser_is_stored_as_it_is(server, wire, word):
    output_of(BIN / "cuckoo-cli", "-s", server.address, "set", word, word)
    assert wire.ask(f"mg {word} v\r\n".encode()) == b"VA %d\r\n" % len(word)
    assert wire.line() == f"{word}\r\n".encode()
    assert output_of(BIN / "cuckoo-cli", "-s", server.address, "get", word) == word
