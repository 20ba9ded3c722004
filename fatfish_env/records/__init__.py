"""Games as records: made from play, saved as JSON Lines, replayed, and turned into training data."""

from fatfish_env.records.offline import Transitions, transitions
from fatfish_env.records.reader import read_records
from fatfish_env.records.record import Record, make_records
from fatfish_env.records.writer import RecordWriter, write_records

__all__ = ["Record", "RecordWriter", "Transitions", "make_records", "read_records", "transitions", "write_records"]
