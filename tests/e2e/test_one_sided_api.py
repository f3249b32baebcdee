"""The windows of lugger.h. The program is tests/rma/api.c."""
import pytest

from harness import built, mpirun


@pytest.mark.parametrize("per_engine", [1, 2])
def test_the_c_api(per_engine):
    assert mpirun(3, built("tests/rma/api"), per_engine=per_engine).stdout == "passed\n"
