from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from blink.models.chat import Chat, Picture, Unusable
from blink.models.settings import ModelSettings
from tests.reference import EVERY_TYPE, PICTURES, prompt_for, stock_inputs


@pytest.fixture
def chat(checkpoint):
    """Stands in for a model, without its weights."""

    def chat(family, **chosen):
        settings = ModelSettings(checkpoint=family, **chosen)
        return SimpleNamespace(chat=Chat.load(checkpoint(family), settings))

    return chat


@pytest.fixture(scope="module")
def smol(smolvlm):
    chosen = ModelSettings(checkpoint="smol", max_image_tokens=320, reasoning="prompted")
    return Chat.load(smolvlm, chosen)


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_prompt_ids_are_the_processors(chat, family):
    model = chat(family)
    prompt = model.chat.prompt(
        ["Is ", " like ", "?"], [PICTURES["tall"], PICTURES["wide"]], "Be brief."
    )
    assert prompt.ids == stock_inputs(model.chat, prompt)["input_ids"][0].tolist()
    assert (
        prompt.compact_ids.count(
            model.chat.tokenizer.convert_tokens_to_ids(model.chat.processor.image_token)
        )
        == 2
    )


@pytest.mark.parametrize("family", EVERY_TYPE)
def test_control_tokens_in_a_question_stay_text(chat, family):
    model = chat(family)
    tokenizer, plain = model.chat.tokenizer, prompt_for(model)
    question = "{a} {{ b }} \\1 " + " ".join(tokenizer.get_added_vocab())
    quoting = prompt_for(model, question=question)
    assert question in tokenizer.decode(quoting.ids)
    for token in tokenizer.get_added_vocab().values():
        assert quoting.ids.count(token) == plain.ids.count(token)


def test_the_opener_ends_the_prompt_except_for_calibration(smol):
    assert smol.prompt(["", "Hi"], [PICTURES["wide"]]).text.endswith("Assistant: The image shows")
    assert smol.prompt(["", "Hi"], [PICTURES["wide"]], lead=False).text.endswith("Assistant:")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\ufffd\ufdd0")))
def test_pieces_spell_the_text(smol, text):
    tokens = smol.encode(text + " end")
    assert "".join(smol.pieces(tokens)) == smol.tokenizer.decode(tokens)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(tokens=st.lists(st.integers(0, 300), max_size=30))
def test_any_bytes_give_one_piece_for_each_token(smol, tokens):
    pieces = smol.pieces([*tokens, *smol.encode(" end")])
    assert len(pieces) == len(tokens) + 1
    assert "".join(pieces).endswith(" end")


@pytest.mark.parametrize("length", [500, 10**7])
def test_a_prompt_beyond_the_context_is_unusable(chat, length):
    with pytest.raises(Unusable, match="context of 256"):
        prompt_for(chat("qwen3_vl", context_length=256), question="x" * length)


@pytest.mark.parametrize("size", [(10, 10), (3000, 10), (1, 1), (1, 900)])
@pytest.mark.parametrize("family", EVERY_TYPE)
def test_odd_sizes_are_used_or_refused_with_the_reason(chat, family, size):
    model = chat(family)
    try:
        prompt = prompt_for(model, pictures=[Picture("odd", Image.new("RGB", size, "red"))])
    except Unusable as reason:
        assert f"{size[0]}×{size[1]}" in str(reason)
        assert max(size) / min(size) > 200
    else:
        assert prompt.visual.sum() == len(prompt.rects)
