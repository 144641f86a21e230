"""The message for a failure that a user can mend."""

import errno

from data_utils.errors import InputError


def explain(error: BaseException) -> str | None:
    """The message for a failure that is not an error of this program."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        place = f" while writing {error.filename}" if error.filename else ""
        return f"the disk is full{place}. What was saved before is whole. Free some space; a run goes on with --resume."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'a file'}: {error.strerror}. Check the path and its permissions."
    if isinstance(error, MemoryError) or any(sign in str(error) for sign in ("out of memory", "can't allocate memory")):
        return (
            "out of memory. What was saved before is whole. Try --activation_checkpointing, a smaller --batch_size "
            "with more --grad_accumulation_step, a lower --max_seq_len, or a lower --tokens_per_batch_eval."
        )
    return None
