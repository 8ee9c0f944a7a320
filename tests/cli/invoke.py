"""Runs the command line in this process."""

import json

from click.testing import CliRunner

from podwright.cli.group import podwright as program


def podwright(*args, input=None, env=None):
    return CliRunner().invoke(program, [str(arg) for arg in args], input=input, env=env, catch_exceptions=False)


def findings(*args, **options):
    result = podwright("check", *args, "-o", "json", **options)
    assert result.exit_code in (0, 1), result.stderr
    return json.loads(result.stdout)["findings"]
