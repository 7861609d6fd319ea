"""How much data is accepted. Sizes are checked as the file declares them, before allocating."""

from rangeguard.core.errors import RangeguardError

MAX_PROFILES = 20_000_000
MAX_ARRAY_BYTES = 32 * 10**9
MAX_READ_BYTES = 16 * 10**9
MAX_LOADED_BYTES = 4 * 10**9
MAX_SWEEP_BYTES = 10**9
MAX_SHEET_CELLS = 30_000_000
MAX_LINE_CHARACTERS = 16_000_000
MAX_TEXT_CHARACTERS = 256
MAX_CHIP_PIXELS = 4096 * 4096
MAX_ELEMENTS = 1_000_000
MAX_NESTING = 16
MAX_FIELDS = 64

# The HDF5 library has hung if one step takes longer than this, and than its bytes need.
STALL_SECONDS = 12
SLOWEST_BYTES_PER_SECOND = 20 * 10**6

BATCH_VALUES = 2**21


def require_within(amount: int, limit: int, what: str, remedy: str = "split the data") -> None:
    if amount > limit:
        raise RangeguardError(f"has {amount:,} {what}, over the limit of {limit:,}; {remedy}")
