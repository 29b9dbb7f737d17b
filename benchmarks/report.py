"""Holds the report on DSB x10 to less time than the build of that data set."""

from benchmarks import harness


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    results = harness.Results()
    with harness.scratch() as work:
        source = harness.dsb_times_ten(harness.dsb_folder(arguments.dsb, work), work)
        build = harness.run(*harness.MASKRECORDS, "build", source, work / "out")
        report = harness.run(*harness.MASKRECORDS, "report", work / "out", work / "report")
        results.add(
            "Time of the report on DSB x10, over that of its build",
            report.seconds / build.seconds,
            at_most=1,
            basis=f"{report.seconds:.1f} s and {build.seconds:.1f} s",
        )
    results.finish()


if __name__ == "__main__":
    main()
