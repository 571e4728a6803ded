"""An engine that another process holds, reached over HTTP with the standard library alone."""
