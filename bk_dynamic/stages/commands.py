"""A step's commands as its job will see them, for sharding and for the audit."""

from collections.abc import Mapping

from bk_dynamic.model.build import Build
from bk_dynamic.model.checks_config import Audit
from bk_dynamic.model.findings import Findings
from bk_dynamic.model.inputs import Project
from bk_dynamic.model.scalars import as_text
from bk_dynamic.model.steps import Step
from bk_dynamic.stages.after_upload import after_upload
from bk_dynamic.stages.resolve.script import script_of
from bk_dynamic.suite.cases import Test
from bk_dynamic.suite.suite import Suite
from bk_dynamic.syntax.shell.commands import Command
from bk_dynamic.syntax.shell.walk import walk
from bk_dynamic.syntax.validation import validate_section

INHERITED = "\2"  # Stands for the value that a variable has when the step's commands start.


def audit_settings(project: Project, findings: Findings) -> Audit:
    return validate_section(Audit, project.written, ("audit",), findings) or Audit()


def suite_of(project: Project, findings: Findings, inventory: Mapping[str, list[Test]] | None = None) -> Suite:
    return Suite(project.tree, project.config.container_paths, audit_settings(project, findings).helpers, inventory)


def job_script(step: Step, build: Build) -> str:
    return after_upload("\n".join(script_of(step)), build.env)


def commands_of(step: Step, build: Build, suite: Suite) -> list[Command]:
    env = {name: after_upload(as_text(value), build.env) for name, value in step.body.get("env", {}).items()}
    return walk(job_script(step, build), env | dict.fromkeys(("PATH", "PYTHONPATH"), INHERITED), suite.read_script)
