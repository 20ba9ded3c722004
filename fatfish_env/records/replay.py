"""The former names of `batch`, until their last importers have moved."""

from fatfish_env.records.batch import RecordBatch as Replay
from fatfish_env.records.batch import batches, each_record

__all__ = ["Replay", "batches", "each_record"]
