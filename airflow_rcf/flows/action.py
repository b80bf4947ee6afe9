"""Processors that change something outside the run without working on records."""

from abc import abstractmethod
from contextlib import AbstractContextManager

from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.processor import Processor


class Action(Processor):
    """It takes its turn among the sinks, and a dry run passes over it. Any records go through it unchanged."""

    role = "sink"
    takes = "optional"

    @abstractmethod
    def act(self, ctx: SinkContext, write_lock: AbstractContextManager[None]) -> None:
        """Do the work, and change nothing except inside `write_lock`."""
