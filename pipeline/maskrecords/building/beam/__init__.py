"""The code of a build that needs Beam. The build runs it in helper processes."""
