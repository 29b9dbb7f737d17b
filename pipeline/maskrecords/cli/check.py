"""`maskrecords check`."""

import dataclasses
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from maskrecords.checks.findings import Finding
from maskrecords.checks.options import CheckOptions
from maskrecords.cli.flags import flags_of, given
from maskrecords.cli.running import json_option, print_json, verbose_option, version_option
from maskrecords.text import counted, listed

_SHOWN_CASES = 5
_SHOWN_KEYS = 3


@click.command()
@click.argument("out")
@flags_of(CheckOptions)
@version_option
@json_option
@verbose_option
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
    for line in _describe(result.findings):
        click.echo(line, err=as_json)
    for note in result.notes:
        click.echo(f"Note: {note}", err=as_json)
    found = counted(len(result.findings), "finding") if result.findings else "No findings"
    scope = f"{counted(result.samples, 'sample')} of version {result.version}"
    click.echo(f"{found} in the {scope}.", err=as_json)
    if as_json:
        print_json(dataclasses.asdict(result))
    sys.exit(0 if result.passed else 1)


def _describe(findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        samples = counted(len(finding.samples), "sample")
        yield f"{finding.severity.title()}: {finding.title} ({finding.kind}, {samples})"
        for case in finding.cases[:_SHOWN_CASES]:
            yield f"  {case.detail}: {listed(map(repr, case.samples), _SHOWN_KEYS)}"
        if len(finding.cases) > _SHOWN_CASES:
            yield f"  {len(finding.cases) - _SHOWN_CASES:,} more, which --json lists."
        yield f"  {finding.advice}\n"
