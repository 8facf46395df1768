"""Finds a batch's bad rows, refuses the delivery if they are too many, and else keeps them in the error mart."""

from collections import Counter
from dataclasses import dataclass

from hubwright.errors import DeliveryError
from hubwright.load import guards
from hubwright.load.journal import Entry
from hubwright.load.session import Session
from hubwright.patterns.rejects import REJECTS, record_rejects, reject_steps
from hubwright.patterns.stage import STAGE, Stage
from hubwright.patterns.steps import Facts
from hubwright.patterns.tables import ERRORS
from hubwright.sources.content import BrokenLine, Content
from hubwright.sql.tables import insert_rows

_EXAMPLES = 3


@dataclass
class Rejecting:
    session: Session
    stage: Stage
    content: Content
    entry: Entry

    def run(self, facts: Facts, *, is_large: bool) -> tuple[Counter[str], int]:
        """Returns the rejections by table, and the number of rows with any."""
        rejections: Counter[str] = Counter()
        broken = list(self.content.broken)
        rejected = len(broken)
        if steps := reject_steps(self.stage, facts):
            self.session.run(steps, is_large=is_large)
            rejections.update(dict(self.session.engine.rows(f"SELECT entity, COUNT(*) FROM {REJECTS} GROUP BY entity")))
        if rejections:
            rejected += self.session.engine.row(f"SELECT COUNT(DISTINCT row_id) FROM {REJECTS}")[0]
        self._guard(rejected, broken, has_rejects=bool(rejections))
        if rejections:
            self.session.run([record_rejects(self.stage)])
        for start in range(0, len(broken), 1000):
            rows = [
                line.error_row(self.entry.load_id, self.stage.source.name, self.content)
                for line in broken[start : start + 1000]
            ]
            # Nothing tells whose such a line is, so once anyone has been erased its text is not kept.
            rows = [row | {"record": None} for row in rows] if self.stage.erased_roles else rows
            self.session.engine.execute(insert_rows(self.session.engine.dialect, ERRORS.name, rows))
        return rejections, rejected

    def _guard(self, rejected: int, broken: list[BrokenLine], *, has_rejects: bool) -> None:
        options, label = self.session.options, self.content.label
        rule = guards.broken_rule(self.stage.source, self.entry.rows_read, rejected, strict=options.strict)
        if rule and options.is_stream:
            self.session.report.note(f"{label}: a batch had {rule} rejected; see `hubwright errors`")
        elif rule:
            share = f"{rejected:,} of {self.entry.rows_read:,} rows would be rejected"
            raise DeliveryError(f"{label}: {share}, {rule}. The first:\n{self._examples(broken, has_rejects)}")

    def _examples(self, broken: list[BrokenLine], has_rejects: bool) -> str:
        found = [(line.file_number, line.line_number, line.cause) for line in broken[:_EXAMPLES]]
        if has_rejects:
            found += self.session.engine.rows(f"""SELECT DISTINCT file_number, line_number, detail FROM {REJECTS} AS rejected
                JOIN {STAGE} ON {STAGE}.row_id = rejected.row_id ORDER BY 1, 2, 3 LIMIT {_EXAMPLES}""")
        shown = sorted(found, key=lambda each: (each[0], each[1] or 0))[:_EXAMPLES]
        return "\n".join(
            f"  {self.content.files[file - 1]}{f', line {line}' if line else ''}: {why}" for file, line, why in shown
        )
