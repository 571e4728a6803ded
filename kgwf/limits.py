"""Every stated limit. Each is set above real use, and docs/limits.md lists them all."""

VALUE_BYTES = 8 * 2**20  # Oxigraph dumps a literal over 16 MiB, but cannot load it again
SUBNET_DEPTH = 100
INSTANCES = 100_000
FIRINGS_PER_COMMAND = 10_000  # of one task in a row, without anything to wait for
LOST_LEASES = 5
