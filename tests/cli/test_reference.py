"""docs/commands.md says what the parsers declare."""

from manual import read

from tabpilot.cli import make_parser
from tabpilot.cli.reading import READING
from tabpilot.settings import Settings

SETS = {"[settings](settings.md)": Settings.model_fields, "[reading](#reading)": READING}
SHAPES = {None: "{}", "?": "[{}]", "*": "[{} ...]", "+": "{} ..."}


def lines(parser):
    """A row for each command below `parser`."""
    if parser._subparsers:
        return [line for one in parser._subparsers._group_actions[0].choices.values() for line in lines(one)]
    words = [SHAPES[one.nargs].format(one.metavar) for one in parser._get_positional_actions()]
    flags = {one.dest: f"`{one.option_strings[0]}`" for one in parser._get_optional_actions()[1:]}
    for link, names in SETS.items():
        if flags.keys() >= {*names}:
            flags = {name: flag for name, flag in flags.items() if name not in names} | {link: link}
    usage = " ".join([parser.prog.removeprefix("tabpilot "), *words])
    return [f"| `{usage}` | {parser.description} | {', '.join(flags.values())} |\n"]


def test_the_reference_lists_each_command_and_flag_as_declared():
    table, page = "".join(lines(make_parser())), read("docs/commands.md")
    assert f"--- |\n{table}\n" in page, f"docs/commands.md should hold:\n{table}"
    assert all(f"`--{name.replace('_', '-')}`" in page.partition("## Reading")[2] for name in READING)
