"""What the shipped networks read. Their weights freeze every column, so a change needs a new kind of network."""
