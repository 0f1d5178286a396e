"""jointie compare"""

import json

from jointie.cli.score import AsJson, Gold, Predicted, TaskName


def command(
    task: TaskName, gold: Gold, a: Predicted, b: Predicted, as_json: AsJson = False
) -> None:
    """Test whether two sets of predictions differ. Differences are A less B."""
    from jointie.evaluation.bootstrap import paired
    from jointie.evaluation.files import tally_files
    from jointie.report.table import TESTS, Table, percent, tested
    from jointie.report.terminal import show_table
    from jointie.tasks import get_task

    tallies = tally_files(get_task(task), gold, a, b)
    first, second = (tally.scores() for tally in tallies)
    tests = paired(*tallies)
    if as_json:
        found = {
            name: {"a": first[name], "b": second[name], **tests[name]._asdict()} for name in tests
        }
        print(json.dumps(found, indent=1))
        return
    rows = [
        [name, percent(first[name]), percent(second[name]), tested(*tests[name])] for name in tests
    ]
    show_table(Table(f"A is {a}, B is {b}", ["metric", "A", "B", "A − B"], rows, TESTS))
