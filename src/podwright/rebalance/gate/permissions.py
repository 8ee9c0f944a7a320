"""The losses that the user has accepted."""

from msgspec import Struct

ALLOW_DOWNTIME = "--allow-downtime"
ALLOW_FAILING_REPLACEMENT = "--allow-failing-replacement"
ALLOW_JOB_FAILURE = "--allow-job-failure"
ALLOW_PREEMPTION = "--allow-preemption"
DELETE_EMPTYDIR_DATA = "--delete-emptydir-data"
FORCE = "--force"
IGNORE_DO_NOT_DISRUPT = "--ignore-do-not-disrupt"


def field_of(flag: str) -> str:
    """Its field of Permissions."""
    return flag.removeprefix("--").replace("-", "_")


class Permissions(Struct, frozen=True, kw_only=True):
    """Each field but the last is named after its flag. The default accepts no loss."""

    allow_downtime: bool = False
    allow_failing_replacement: bool = False
    allow_job_failure: bool = False
    allow_preemption: bool = False
    delete_emptydir_data: bool = False
    force: bool = False
    ignore_do_not_disrupt: bool = False
    by_hand: bool = False
    """Whether a person asked for these very pods. Then `maxUnavailable: 0`, which a replacement-first move keeps to the
    letter, doesn't stop it, and `allow_downtime` also covers a workload that is already short of Ready pods."""
