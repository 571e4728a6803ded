"""Handlers for invoice.ttl: one function for each `wf:handler` name."""


def pay(item):
    # A handler may run twice, as after a crash. A real bank would be given item.id as the
    # payment's idempotency key.
    print(f"Paying {item.data['amount']}.")
