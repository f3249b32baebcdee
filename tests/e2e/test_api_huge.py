"""A message beyond 4 GiB, between nodes and within one."""
import pytest

from test_api import messages


@pytest.mark.parametrize("per_engine", [1, 2])
def test_a_message_may_exceed_4_gib(per_engine):
    messages(2, "huge", per_engine=per_engine)
