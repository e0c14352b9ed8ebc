"""Compares a sync with the real rsync. A folder on this machine stands in for the node."""

import json
import os
import random
import subprocess

import pytest
from helpers import CHECKOUT

from podscale import Error
from podscale.ray import _sync
from podscale.ray._excludes import Excludes

RSYNC = CHECKOUT / ".cache/rsync/bin/rsync"
# The Go tests read the same file.
SHARED = json.loads((CHECKOUT / "internal/rsync/testdata/cases.json").read_text(encoding="utf-8"))


class LocalShell:
    node_id = "local"

    def __init__(self, home):
        self.env = {**os.environ, "HOME": str(home)}

    def run(self, doing, script, *args, stdin=(), stdout=None):
        command = ["sh", "-c", script, "sh", *args]
        done = subprocess.run(command, input=b"".join(stdin), capture_output=True, check=True, env=self.env)
        if stdout:
            stdout(done.stdout)
        return ""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            (folder / name).mkdir(exist_ok=True)
        else:
            (folder / name).write_bytes(text.encode())


def names_in(folder):
    return {f"{path.relative_to(folder)}{'/' if path.is_dir() else ''}" for path in folder.rglob("*")}


def copied_by_rsync(source, options, scratch):
    """Lists what rsync would copy, with the arguments that Ray gives it."""
    flags = [word for pattern in options["rsync_exclude"] for word in ("--exclude", pattern)]
    flags += [word for name in options["rsync_filter"] for word in ("--filter", f"dir-merge,- {name}")]
    command = [RSYNC, "-a8", "--dry-run", "--out-format=%n", *flags, source, f"{scratch}/absent/"]
    listed = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    return set(listed.splitlines()) - {"./"}


def check_both_ways(source, options, scratch):
    want = copied_by_rsync(source, options, scratch)
    for copy in _sync.upload, _sync.download:
        copy(LocalShell(scratch), source, f"{scratch}/{copy.__name__}/", Excludes.of(options))
        assert names_in(scratch / copy.__name__) == want, copy.__name__
    return want


@pytest.mark.parametrize("case", SHARED["cases"], ids=lambda case: " ".join(case["exclude"] + case.get("filter", [])))
def test_a_sync_copies_what_rsync_does(case, tmp_path):
    write(tmp_path / "source", dict.fromkeys(case["left_out"] + case["kept"], "") | case.get("files", {}))
    options = {"rsync_exclude": case["exclude"], "rsync_filter": case.get("filter", [])}
    copied = check_both_ways(f"{tmp_path}/source/{case.get('source', '')}", options, tmp_path)
    assert copied.issuperset(case["kept"]) and copied.isdisjoint(case["left_out"])


@pytest.mark.parametrize("pattern", ["source", "/a", "/source/a"])
def test_a_folder_without_a_trailing_slash_is_matched_with_its_name(pattern, tmp_path):
    write(tmp_path / "source", {"a": "", "b": "", "c": "", ".gitignore": "/b"})
    check_both_ways(f"{tmp_path}/source", {"rsync_exclude": [pattern], "rsync_filter": [".gitignore"]}, tmp_path)


def test_no_pattern_leaves_out_the_file_that_rays_autoscaler_needs(tmp_path):
    write(tmp_path, {"temporary": "text"})
    everything = Excludes.of({"rsync_exclude": ["*"]})
    _sync.upload(LocalShell(tmp_path), f"{tmp_path}/temporary", "~/ray_bootstrap_config.yaml", everything)
    assert (tmp_path / "ray_bootstrap_config.yaml").read_text() == "text"


def test_what_cannot_be_honoured_is_refused():
    for key, items in ("rsync_exclude", SHARED["refused_excludes"]), ("rsync_filter", SHARED["refused_filters"]):
        for item in items:
            with pytest.raises(Error, match=key):
                Excludes.of({key: [item]})


def test_random_patterns_mean_what_they_do_to_rsync(tmp_path):
    source = tmp_path / "source"
    write(source, dict.fromkeys(SHARED["random_tree"], ""))
    chance = random.Random(1)

    def pattern():
        return "".join(chance.choices(SHARED["random_parts"], k=chance.randint(1, 4)))

    for _ in range(150):
        texts = [chance.choice(["", "", "- ", "+ "]) + pattern() for _ in range(chance.randint(0, 3))]
        options = {"rsync_exclude": texts, "rsync_filter": [".f"]}
        filters = {".f": pattern(), "a/.f": pattern()}
        write(source, filters)
        try:
            excludes = Excludes.of(options)
        except Error:
            continue
        got = {name + ("/" if path.is_dir() else "") for path, name in _sync.walk(source, "", excludes)}
        assert got == copied_by_rsync(f"{source}/", options, tmp_path), (texts, filters)
