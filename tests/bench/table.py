"""A Markdown table that is printed a row at a time, and the goals that go under it."""


class Table:
    def __init__(self, *headings: str) -> None:
        self.widths = [16, *(max(len(heading), 7) for heading in headings[1:])]
        self.row(*headings)
        self.row("-" * self.widths[0], *("-" * (width - 1) + ":" for width in self.widths[1:]))

    def row(self, name: str, *figures: str) -> None:
        cells = [name.ljust(self.widths[0]), *map(str.rjust, figures, self.widths[1:])]
        print(f"| {' | '.join(cells)} |", flush=True)


def print_goal(goal: str, met: bool, finding: str) -> None:
    print(f"- {goal}: **{'met' if met else 'missed'}**, {finding}.")
