"""The benchmark's count of launches, on a program whose count is known by hand."""

import os
from unittest.mock import patch

with patch.dict(os.environ):  # The script sets JAX's platform for its own process.
    from launches import count

HLO = """
%inner (p: s32[]) -> s32[] {
  %p = s32[] parameter(0)
  %a = s32[] fusion(%p), kind=kLoop, calls=%fused
  ROOT %b = s32[] copy(%a)
}
%test (p: s32[]) -> pred[] {
  ROOT %c = pred[] fusion(%p), kind=kLoop, calls=%fused
}
%cheap (p: s32[]) -> s32[] {
  ROOT %p = s32[] parameter(0)
}
%step (p: s32[]) -> s32[] {
  %d = s32[] while(%p), condition=%test, body=%inner, backend_config={"known_trip_count":{"n":"10"}}
  %e = s32[] while(%d), condition=%test, body=%inner
  ROOT %f = s32[] conditional(%e, %e, %e), branch_computations={%inner, %cheap}
}
ENTRY %main (p: s32[]) -> s32[] {
  %g = (s32[], s8[9]) custom-call(%p)
  %h = s32[] get-tuple-element(%g), index=0
  ROOT %i = s32[] while(%h), condition=%test, body=%step
}
"""


def test_loops_count_at_their_lengths_and_a_conditional_as_its_costliest_branch():
    launches, waits = count(HLO, mean_trips=lambda line: 2.5)
    assert launches == {(): 1 + 1 + 2, ("10",): 10 * 2, ("2.5",): 2.5 * 3}
    assert waits.total() == 1 + 3.5 + 1
