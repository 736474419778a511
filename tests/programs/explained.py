"""Whatever compiles can be explained, in each form."""

import json

import polyopt
from tests.programs.trials import Unfit, kernel_of, passed, settings


def check_explained(program):
    with settings(program):
        try:
            kernel = kernel_of(program)
            report = kernel.explain(*passed(program, program.arguments(5, 4)))
        except (polyopt.SpecError, polyopt.ScheduleError) as error:
            raise Unfit(error.message) from None
        opening = str(report).partition("\n\n")[0].splitlines()
        assert opening[0] == "Summary of f" and len(opening) <= 10
        assert json.loads(json.dumps(report.to_dict()))["name"] == "f"
        assert "</html>" in report.to_html()
    return "and explained"
