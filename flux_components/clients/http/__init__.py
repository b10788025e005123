"""HTTP for every other client: connections in `transport`, and on top of them whole downloads."""
