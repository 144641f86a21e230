"""A question and its context as a record that can lead back from tokens to characters."""

from data_utils.errors import InputError
from data_utils.rows.examples import Example
from data_utils.tasks.base import Record
from data_utils.tasks.spans import NO_ANSWER, answers_in, located_answer
from data_utils.tokens.tokenizer import Tokenizer


def span_record(example: Example, tokenizer: Tokenizer) -> Record:
    parts = example.parts
    question, context = (
        tokenizer.composing.encode(x, add_special_tokens=False) for x in (*parts.hypotheses, parts.premise)
    )
    if not context.ids:
        raise InputError("the context has no tokens. Fill it in or remove the row.")
    ids, types, (_, first) = tokenizer.templates[2].fill([question.ids, context.ids])
    record: Record = {"uid": parts.uid, "label": None, "token_id": ids, "type_id": types}
    record |= {"body": [first, first + len(context.ids)], "context": parts.premise, "offsets": context.offsets}
    if example.label is None:
        return record
    try:
        places = [located_answer(parts.premise, *answer) for answer in answers_in(parts.label)]
    except InputError as error:
        raise InputError(f"for the question {parts.hypotheses[0]!r:.80}, {error}") from None
    inside = [
        first + n for n, (a, b) in enumerate(context.offsets) for start, end in places[:1] if a < end and b > start
    ]
    return record | {"label": [inside[0], inside[-1]] if inside else NO_ANSWER, "answers": example.label}
