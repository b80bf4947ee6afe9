"""Processors that change something outside the run without working on records."""

from abc import abstractmethod
from contextlib import AbstractContextManager

from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.processor import Processor


class Action(Processor):
    """A processor that does one thing in its turn among the sinks, such as copying files. A dry run skips it."""

    role = "sink"
    takes = "optional"

    @abstractmethod
    def act(self, ctx: SinkContext, write_lock: AbstractContextManager[None]) -> None:
        """Do the work, and change nothing except inside `write_lock`."""
