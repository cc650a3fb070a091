"""The default recipe is one for all domains."""

from dataclasses import replace

import pytest

import rteach
from rteach.config.plan import comparison_plan
from rteach.domains import DOMAINS, loading
from support import Ladder


def teacher(domain, method="pe-actions", **settings):
    changes = {f"teacher.{name}": value for name, value in settings.items()}
    return comparison_plan(domain, method, settings=changes).methods[method].settings


def ladder(iterations=100, **facts):
    return rteach.Domain(lambda *_: Ladder(("rest", "climb"), 0, iterations, 1.0), **facts)


@pytest.mark.parametrize("name", DOMAINS)
def test_no_built_in_domain_changes_it(name):
    assert not [key for key in loading.load(name).domain.recipes if key.startswith("default")]


def test_a_users_domain_with_the_same_facts_gets_the_same_settings():
    assert teacher(ladder()) == teacher("maze")
    assert teacher(ladder(50, budget=90)) == teacher("four-rooms")


def test_a_budget_counts_the_same_in_a_domain_and_in_a_setting():
    small, large = teacher(ladder(budget=30)), teacher(ladder())
    assert small == teacher(ladder(), episodes=30)
    assert (small.students, large.students) == (1, 16)
    assert small.discount < large.discount
    assert small.weight_decay > large.weight_decay


def test_what_a_user_sets_comes_before_what_is_derived():
    assert teacher(ladder(), episodes=30, discount=0.1).discount == 0.1
    fixed = replace(ladder(), recipes={"default": {"episodes": 30, "students": 3}})
    assert teacher(fixed) == teacher(ladder(budget=30), students=3)


@pytest.mark.parametrize("facts", [{"budget": 0}, {"student_spread": 0.5}])
def test_an_impossible_fact_is_named(facts):
    with pytest.raises(rteach.UsageError, match=f"Domain.{next(iter(facts))}"):
        teacher(ladder(**facts))


def test_a_small_budget_brings_sticky_actions_and_a_tiny_one_a_greedy_teacher():
    tiny, small, large = (teacher(ladder(budget=lives)) for lives in (30, 40, 1600))
    assert (tiny.stickiness, small.stickiness, large.stickiness) == (0, 0.8, 0)
    assert (tiny.return_steps, small.return_steps, large.return_steps) == (1, 4, 2)
    assert (tiny.discount, tiny.life_limit) == (0, 0)


def test_progress_on_a_source_of_data_is_not_paid():
    assert teacher("sampling").task_progress == 0 < teacher("maze").task_progress
    # Its target is held out, as a validation set is, but its tasks are no less a guide for that.
    assert teacher("memory-mazes", "pe-tasks").task_progress > 0
