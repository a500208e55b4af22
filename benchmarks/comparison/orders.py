"""The rows that are loaded: orders with eight columns, made up from their ids."""

from comparison.checksums import Checker

TABLE = "raw.orders"
CHECKER = Checker(
    (
        *("id", "customer_id", "quantity", "round(amount * 1000000)::bigint", "status", "note", "is_paid::int"),
        "extract(epoch from created_at)::bigint",
    )
)


def select(first: int, count: int, edition: int = 0) -> str:
    """For DuckDB. Every column but the id differs between one edition and the next."""
    return f"""
        select id, n * 7919 % 100003 as customer_id, n % 9 + 1 as quantity, n * 31 % 99991 / 100 as amount,
            ['new', 'paid', 'sent', 'returned'][n % 4 + 1] as status, 'order number ' || n * 48271 % 2147483647 as note,
            n % 2 = 0 as is_paid, to_timestamp(1700000000 + n) as created_at
        from (select range as id, range + {edition} as n from range({first}, {first + count}))
    """


def generator(count: int) -> str:
    """A Python asset that yields the rows of `select(0, count)`, one dict at a time."""
    return f"""
        from datetime import UTC, datetime

        def materialize():
            for n in range({count}):
                yield dict(
                    id=n, customer_id=n * 7919 % 100003, quantity=n % 9 + 1, amount=n * 31 % 99991 / 100,
                    status=("new", "paid", "sent", "returned")[n % 4], note=f"order number {{n * 48271 % 2147483647}}",
                    is_paid=n % 2 == 0, created_at=datetime.fromtimestamp(1700000000 + n, UTC),
                )
    """
