import random

import pytest
from formats.damage import SEEDS, damaged, survives


@pytest.mark.parametrize("format", SEEDS)
def test_damage_gives_a_message_and_never_a_traceback(format, tmp_path):
    chance = random.Random(0)
    for _ in range(80):
        assert survives(format, damaged(format, chance), tmp_path)
