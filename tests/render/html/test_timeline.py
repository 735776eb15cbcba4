from sample_runs import failed_run, job, run_of, step

from kaldicheck.render.html.step_times import step_times, totals_by_name
from kaldicheck.render.html.timeline import timeline


def names_inside(rows, row):
    return [inner.name for inner in rows[row.first : row.first + row.inside]]


def test_only_the_failures_that_an_error_names_are_marked_and_opened():
    tree = timeline(failed_run())
    failed = [row.name for row in tree.rows if "failed" in row.kind]
    assert failed == ["run.sh", "steps/train_deltas.sh", "exp/tri1/log/acc.3.7.log"]
    assert [tree.rows[position].name for position in tree.written] == failed[:2]
    assert tree.rows[1].status == "exit 1"  # a script that was called as a test


def test_steps_keep_their_order_unless_they_fill_pages():
    for count, first in ((20, "s1"), (500, "s15")):
        steps = [step(0, None, "run.sh", 0, 600), *(step(n, 0, f"s{n}", n, n + 1) for n in range(1, count))]
        rows = timeline(run_of(steps=steps, jobs=[job(15, "log", failed=True)])).rows
        assert names_inside(rows, rows[0])[0] == first


def test_records_whose_step_is_missing_go_under_the_command():
    steps = [step(0, None, "run.sh", 0, 600), step(5, 4, "orphan.sh", 1, 2)]
    rows = timeline(run_of(steps=steps, jobs=[job(9, "orphan.log")])).rows
    assert names_inside(rows, rows[0]) == ["orphan.sh", "orphan.log"]


def test_bars_stay_inside_the_run_when_a_node_has_another_clock():
    jobs = [job(0, "early", -60, 60), job(0, "half", 150, 450), job(0, "late", 540, 900), job(0, "back", 570, 0)]
    bars = {row.name: (row.left, row.width) for row in timeline(run_of(jobs=jobs)).rows[1:]}
    assert bars == {"early": (0, 20), "half": (25, 50), "late": (90, 10), "back": (95, 0)}


def test_steps_side_by_side_are_taken_from_their_parent_once():
    steps = [
        step(0, None, "run.sh", 0, 600),
        step(1, 0, "decode.sh", 100, 300, cpu_seconds=5, peak_memory=7),
        step(2, 0, "decode.sh", 200, 400, peak_memory=9),
        step(3, 0, "background.sh", 550, 700),
    ]
    times = step_times(run_of(steps=steps))
    assert [(time.name, time.own_seconds) for time in times] == [
        *(("run.sh", 250), ("decode.sh", 200), ("decode.sh", 200), ("background.sh", 150))
    ]
    assert totals_by_name(times)[0] == ("decode.sh", "2 calls", 400, 400, 5, 9)


def test_the_job_of_an_error_is_marked_although_it_exited_0():
    run = failed_run()
    jobs = [job._replace(failed=False) for job in run.jobs]
    run = run._replace(steps=[step._replace(failure=None) for step in run.steps], jobs=jobs)
    marked = {row.name: row.status for row in timeline(run).rows if "failed" in row.kind}
    assert marked == dict.fromkeys(["steps/train_deltas.sh", "exp/tri1/log/acc.3.7.log"], "table-truncated")
    assert not any("failed" in row.kind for row in timeline(run._replace(jobs=jobs * 2)).rows)
