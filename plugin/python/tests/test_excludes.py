import json
from pathlib import Path

import pytest

from podscale.ray._excludes import Excludes

# The Go tests of file mounts read the same cases.
CASES = Path(__file__).parents[3] / "autoscaler/internal/spec/testdata/excludes.json"


@pytest.mark.parametrize("case", json.loads(CASES.read_text()), ids=lambda case: case["pattern"])
def test_patterns_mean_what_they_do_to_rsync(case):
    excludes = Excludes.of({"rsync_exclude": [case["pattern"]]})
    names = case["left_out"] + case["kept"]
    assert [name for name in names if excludes.match(name.rstrip("/"), name.endswith("/"))] == case["left_out"]
