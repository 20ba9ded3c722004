"""Text that users save or type: rules files, positions and turns, and how such files are read and written."""
