"""A small number that is added to a large canary would not change it."""

import pytest
from doubling import c_source, case

STRAYS = {
    "before an output": "out[-1] += 0.25f;",
    "past a workspace": "((float*)call->workspace(call, 16))[4] += 0.25f;",
}


@pytest.mark.parametrize("stray", STRAYS.values(), ids=STRAYS)
def test_it_is_found(kg, stray):
    kg.write("right.c", c_source())
    kg.write("stray.c", c_source().replace("return KG_OK;", f"{stray} return KG_OK;"))
    assert kg.gate(case("stray.c:twice", original="right.c:twice")).kinds() == {"out_of_bounds"}
