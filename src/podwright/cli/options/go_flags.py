"""Lets click read a command line that was written for a Go program."""

import re
from collections.abc import Iterator, Sequence

import click

from podwright.cli.options.client import respell_tls_switch
from podwright.cli.options.repeats import refuse_different_values
from podwright.cluster.client.access import Target
from podwright.model.patterns import regex

# Settings of klog, tracing and the HTTPS server, from every release. Each takes a value, unless it is a switch.
_IGNORED = regex(
    r"-v|--(v|vmodule|log.*|alsolog.*|stderrthreshold|skip-.*|add-dir-header|one-output|otel-.*|tls-.*|cert-dir"
    r"|.*http2.*|permit-.*-sharing|feature-gates)"
)
_IGNORED_SWITCHES = regex(
    r"--((also)?logtostderr|log-.*-split-stream|skip-.*|add-dir-header|one-output|otel-fallback-no-op-on-error"
    r"|enable-http2|disable-http2-serving|permit-.*-sharing)"
)
_TARGET_FIELDS = set(Target.__struct_fields__)
_OVERRIDABLE = {"request_timeout", "kubernetes_version"}
_EXIT_FAILED = 1


class GoCommand(click.Command):
    """`_` equals `-`, a switch takes `=false`, flags that don't apply are dropped, and a usage error exits 1."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            words = respell_tls_switch(list(self._respelt(ctx, args)))
            # Charts append flags to override their own, so only the choice of a cluster has to be made once.
            refuse_different_values(ctx.parent or ctx, self, words, only=_TARGET_FIELDS - _OVERRIDABLE)
            return super().parse_args(ctx, words)
        except click.UsageError as error:
            error.exit_code = _EXIT_FAILED  # type: ignore[misc]
            raise

    def _respelt(self, ctx: click.Context, args: Sequence[str]) -> Iterator[str]:
        options = {name: option for option in self.params if isinstance(option, click.Option) for name in option.opts}
        words = iter(args)
        for word in words:
            name, equals, value = re.sub(r"^-v(\d)", r"-v=\1", word).partition("=")
            name = name.replace("_", "-")
            option = options.get(name)
            if option is None and not _IGNORED.fullmatch(name):
                yield word
                continue
            if not equals:
                switch = option.type is click.BOOL if option else _IGNORED_SWITCHES.fullmatch(name)
                if (given := "true" if switch else next(words, None)) is None:
                    raise click.UsageError(f"{name} needs a value", ctx)
                value = given
            if option:
                yield f"{name}={value}"
