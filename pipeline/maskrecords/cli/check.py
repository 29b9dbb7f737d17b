"""`maskrecords check`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from maskrecords.checks.options import CheckOptions
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import output_options, print_result, version_option
from maskrecords.text import counted, listed

if TYPE_CHECKING:
    from maskrecords.checks.driver import CheckResult
    from maskrecords.checks.findings import Case

_SHOWN_CASES = 5
_SHOWN_KEYS = 3


@click.command()
@click.argument("out")
@flags_of(CheckOptions)
@version_option
@output_options
def command(out: str, as_json: bool, **options: Any) -> None:
    """Look for leaks, duplicates and faulty labels in the data set OUT.

    The exit status is 1 if anything is found, unless --fail-on or --skip lets it pass.

    \b
    Examples:
      maskrecords check records/
      maskrecords check records/ --fail-on error --skip lost-instances --json
    """
    from maskrecords.checks.driver import check

    result = check(out, **given(options))
    print_result(_summary(result), result, as_json)
    sys.exit(0 if result.passed else 1)


def _summary(result: "CheckResult") -> Iterator[str]:
    for finding in result.findings:
        samples = counted(len(finding.samples), "sample")
        yield f"{finding.severity.title()}: {finding.title} ({finding.kind}, {samples})"
        for case in finding.cases[:_SHOWN_CASES]:
            yield from _case(case)
        if len(finding.cases) > _SHOWN_CASES:
            yield f"  {len(finding.cases) - _SHOWN_CASES:,} more, which --json lists."
        yield f"  {finding.advice}"
        yield f"    {finding.command}\n" if finding.command else ""
    yield from (f"Note: {note}" for note in result.notes)
    found = counted(len(result.findings), "finding") if result.findings else "No findings"
    yield f"{found} in the {counted(result.samples, 'sample')} of version {result.version}."


def _case(case: "Case") -> Iterator[str]:
    if not case.copies:
        yield f"  {case.detail}: {listed(map(repr, case.samples), _SHOWN_KEYS)}"
        return
    yield f"  {case.detail}:"
    for copy in case.copies[:_SHOWN_KEYS]:
        verdict, size = "remove" if copy.remove else "keep", f"{copy.height}x{copy.width}"
        yield f"    {verdict:6} {copy.path or copy.key!r} ({copy.split}, {size})"
    if len(case.copies) > _SHOWN_KEYS:
        yield f"    and {len(case.copies) - _SHOWN_KEYS:,} more"
