"""Processes that start at once, since they are forked from one that has done the slow imports."""

import multiprocessing

from curator_app.job_kinds import KINDS

_SLOW = ("curator_app.server.launch", "labeling.detection", "training.cascade.trainer", "pandas", "pyarrow")

forking = multiprocessing.get_context("forkserver")
forking.set_forkserver_preload(
    [*_SLOW, *(f"curator_app.workflows.{kind.workflow.partition(':')[0]}" for kind in KINDS.values())]
)
