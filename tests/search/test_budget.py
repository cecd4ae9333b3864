from tabpilot.search import budget as module
from tabpilot.search.budget import Budget


def test_work_for_all_targets_may_pass_one_targets_deadline_and_does_not_use_it_up(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(module.time, "time", lambda: now[0])
    budget = Budget(1e9, deadline=101, workers=1, end=160)
    with budget.for_all_targets():
        assert budget.deadline == 160
        now[0] += 5
    assert budget.left() == 1
