"""A message beyond 4 GiB, between nodes and within one."""
import os

import pytest

from test_api import messages


@pytest.mark.parametrize("per_engine", [1, 2])
def test_a_message_may_exceed_4_gib(per_engine):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") < 8 << 30:
        pytest.skip("needs 8 GiB of memory")
    messages(2, "huge", per_engine=per_engine)
