import pytest

from podscale.ray._excludes import Excludes


@pytest.mark.parametrize(
    "pattern, left_out, kept",
    [
        ("*.log", ["a.log", "x/y/a.log"], ["a.logs", "a.log.txt"]),
        ("**/.git", [".git/", "x/.git/"], ["x.git/", ".github/"]),
        ("**/.git/**", [".git/a", "x/.git/a/b"], [".git/"]),
        ("/build", ["build/", "build"], ["x/build/"]),
        ("cache/", ["cache/", "x/cache/"], ["cache"]),
        ("a/*/c", ["a/b/c", "x/a/b/c"], ["a/b/b/c", "xa/b/c"]),
        ("run-[0-9]?", ["run-1a"], ["run-ab", "run-1"]),
        ("[!a]+(x)", ["b+(x)"], ["a+(x)", "bx"]),
        ("[z-a]", [], ["b"]),
        ("# comment", [], ["# comment"]),
    ],
)
def test_patterns_mean_what_they_do_to_rsync(pattern, left_out, kept):
    excludes = Excludes.of({"rsync_exclude": [pattern]})
    assert [name for name in left_out + kept if excludes.match(name.rstrip("/"), name.endswith("/"))] == left_out
