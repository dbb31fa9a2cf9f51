from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blink import grade
from blink.errors import BlinkError
from blink.grading.grade import Grade, extract

TEN = [f"thing {n}" for n in range(10)]
quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@pytest.mark.parametrize(
    ("response", "answer", "choices", "precision", "expected"),
    [
        ("maybe A</think>B", "B", TEN, None, Grade(True, "B")),
        ("I cannot tell", "I", TEN, None, Grade(False, None)),
        ("Answer: C. No wait, Answer: D", "D", TEN, None, Grade(True, "D")),
        ("The answer is B, since point A is left of C.", "B", TEN, None, Grade(True, "B")),
        ("A triangle is shown, so the answer is D", "D", TEN, None, Grade(True, "D")),
        ("Yes, there is no gap", "Yes", ["Yes", "No"], None, Grade(True, "A")),
        ("2*9=18. Final: **41**", "41", None, None, Grade(True, "41")),
        ("The total is 1,250.", "1250", None, None, Grade(True, "1,250")),
        ("1.24", "1.2", None, 1, Grade(True, "1.24")),
        ("3.2", "1.2", None, 1, Grade(False, "3.2")),
        ("−4", "4", None, None, Grade(False, "-4")),
        (r"\boxed{\frac{1}{2}}", "0.5", None, None, Grade(True, "1/2")),
        ("[3, 8]", "[3,8]", None, None, Grade(True, "[3, 8]")),
        ("<|begin_of_box|>7<|end_of_box|>", "7", None, None, Grade(True, "7")),
        ("答案:D", "D", TEN, None, Grade(True, "D")),
        ("Answer: None", "None", ["1", "2", "3", "None"], None, Grade(True, "D")),
    ],
)
def test_responses_that_break_simple_graders(response, answer, choices, precision, expected):
    assert grade(response, answer, choices, precision) == expected
    assert extract(response, choices, precision) == expected.extracted


@pytest.mark.parametrize(
    ("response", "answer", "choices", "expected"),
    [
        ("3.2", "1.2", None, Grade(True, "2")),
        ("1,250", "1250", None, Grade(False, "250")),
        ("5 or 6\nso 7 then 8\n\n", "8", None, Grade(True, "8")),
        ("It is 8\nDone.", "8", None, Grade(True, "8")),
        ("8\n" + "x" * 300, "8", None, Grade(False, "8 " + "x" * 300)),
        (" Paris. ", "paris", None, Grade(True, "paris")),
        ("It is Paris", "Paris", None, Grade(False, "it is paris")),
        ("", "8", None, Grade(False, None)),
        ("The answer is B, since point A is left of C.", "B", TEN, Grade(False, "C")),
        ("B " + "x" * 300, "thing 1", TEN, Grade(True, "B")),
        ("Answer: F", "thing 5", TEN, Grade(False, None)),
        ("F", "F", TEN, Grade(True, "F")),
        ("Yes, there is no gap", "Yes", ["Yes", "No"], Grade(False, "B")),
        ("D", "Yes", ["Yes", "No"], Grade(False, "D")),
    ],
)
def test_the_papers_rule_worked_by_hand(response, answer, choices, expected):
    assert grade(response, answer, choices, rule="paper") == expected


def test_a_reference_is_an_options_text_before_it_is_a_letter():
    assert grade("(B)", "A", ["B", "A"]).correct
    assert grade("(B)", "b", ["red", "green"]).correct


def test_an_option_that_is_listed_twice_is_right_under_either_letter():
    assert [grade(x, "8", ["7", "8", "8"]).correct for x in "ABC"] == [False, True, True]


def test_letters_go_on_past_z():
    assert grade("Answer: AB", "thing 27", [f"thing {n}" for n in range(30)]).correct


def test_values_from_a_data_frame_need_no_conversion():
    assert grade("B", 2, np.array([1, 2])).correct
    assert grade("1.24", 1.2, precision=1.0).correct


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"answer": "blue", "choices": ["red", "green"]}, "neither one of"),
        ({"answer": "A", "choices": "red, green"}, "list of options"),
        ({"answer": " "}, "empty"),
        ({"answer": None}, "empty"),
        ({"answer": []}, "empty"),
        ({"answer": float("nan")}, "empty"),
        ({"answer": "1", "match": "loose"}, "relaxed, anls"),
        ({"answer": "1", "precision": -1}, "decimal places"),
        ({"answer": "1", "rule": "strict"}, "'robust' or 'paper'"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(BlinkError, match=cause):
        grade("A", **arguments)


@pytest.mark.parametrize(
    ("response", "expected"),
    [("The shop is **Acme Ltd**. It is new.", "Acme Ltd"), (" 42.", "42"), ("I can't tell.", None)],
)
def test_an_answer_is_read_without_a_reference(response, expected):
    assert extract(response) == expected


def test_a_response_is_never_run(tmp_path):
    code = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    for answer in ("1", "2x+1", "[1, 2]"):
        assert not grade(f"\\boxed{{{code}}}", answer).correct
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("loop", ["Wait, maybe 3 + ", "Answer: ", "\\boxed{", "9", "(", " "])
def test_the_answer_after_a_long_loop_is_found(loop):
    response = loop * (32_000 // len(loop)) + "\nFinal answer: 7"
    assert grade(response, "7") == Grade(True, "7")


_PIECES = [
    *"{}()[]$*^/-+=.,:\n\\ 0139ABxπ√%²½٣",
    *["\\boxed{", "\\frac", "\\sqrt", "Answer: ", " or ", "one ", "e99", "Jan", "<answer>", "ſix"],
]
_noise = st.lists(st.sampled_from(_PIECES), max_size=14).map("".join)


@settings(quick, max_examples=300)
@given(_noise, _noise.filter(str.strip), st.sampled_from([None, 2]))
def test_any_text_gets_a_verdict_and_unparsed_is_never_right(response, answer, precision):
    for rule in ("robust", "paper"):
        for reference, choices in ((answer, None), ("3", None), (answer, [answer, "3", "No"])):
            found = grade(response, reference, choices, precision, rule)
            # A question that asks for a number and has another kind of answer is the exception.
            assert found.extracted is not None or not found.correct or (precision and not choices)
            if rule == "robust" or not choices:
                assert found.extracted == extract(response, choices, precision, rule)


@quick
@given(
    st.decimals(-(10**7), 10**7, places=2),
    st.sampled_from(
        ["{}", "It is {:,}.", "$\\boxed{{{}}}$", "2 + 2 = 4, so the answer is **{}** kg"]
    ),
)
def test_a_number_matches_itself_and_not_its_neighbour(value, style):
    response = style.format(value)
    assert grade(response, str(value), precision=2).correct
    assert not grade(response, str(value + Decimal("0.01")), precision=2).correct


@quick
@given(
    st.dates(date(1970, 1, 1), date(2060, 12, 30)),
    st.sampled_from(["%d/%m/%Y", "%d-%m-%y", "%Y-%m-%d", "%d %b %y", "%B %d, %Y"]),
)
def test_a_date_matches_itself_in_any_form_and_no_other_year(day, style):
    response = f"It is dated {day:{style}}."
    assert grade(response, f"{day:%d.%m.%Y}").correct
    assert not grade(response, f"{day:%d.%m}.{day.year + 4}").correct


@pytest.mark.parametrize(
    ("response", "answer", "match", "score"),
    [
        ("It is about 104.", "100", "exact", 0),
        ("It is about 105.", "100", "relaxed", 1),
        ("94.9", "100", "relaxed", 0),
        ("-104", "-100", "relaxed", 1),
        ("0.001", "0", "relaxed", 0),
        ("51%", "0.5", "relaxed", 1),
        ("[10.2, 20]", "[10, 20]", "relaxed", 1),
        (r"\boxed{100\ln 5}", "100", "relaxed", 0),
        ("Norvic", "Norvik", "relaxed", 0),
        ("Answer: Norvic", ["Norvik Ltd", "NORVIK"], "anls", 1 - 1 / 6),
        ("The shop is Norvik.", "Norvik", "anls", 1),
        ("abxy", "abcd", "anls", 0),
        ("I cannot read it.", "I cannot red it", "anls", 0),
        ("dog", ["cat"] * 9 + ["dog"], "vqa", 0.3),
        ("A dog.", ["cat"] * 8 + ["dog"] * 2, "vqa", 0.6),
        ("two", ["3"] * 7 + ["2"] * 3, "vqa", 0.9),
        ("cat", ["cat"] * 4 + ["dog"] * 6, "vqa", 1),
        ("cat", "cat", "vqa", 1),
    ],
)
def test_customary_matches_worked_by_hand(response, answer, match, score):
    found = grade(response, answer, match=match)
    assert (found.score, found.correct) == (pytest.approx(score), score > 0.5)


@pytest.mark.parametrize(
    ("response", "anything", "number"),
    [
        ("Sorry about that.", None, None),
        ("It is a lovely day.", "a lovely day", None),
        ("There are 4 cups.", "4", "4"),
        ("Yes, there are 4 cups.", "Yes", "4"),
        ("The address is 4 Mill Lane.", "4 Mill Lane", "4"),
        (r"\boxed{2x}", "2x", None),
    ],
)
def test_what_is_extracted_depends_on_the_question_alone(response, anything, number):
    for answer_type, expected in ((None, anything), ("integer", number)):
        assert extract(response, answer_type=answer_type) == expected
        for answer in ("4", "Paris", "[1, 2]", "18/01/2021", "x+1", "Yes"):
            assert grade(response, answer, answer_type=answer_type).extracted == expected


def test_a_reference_may_be_in_its_tags_or_box():
    assert grade("5", "<answer> 5 </answer>").correct
    assert grade("0.5", r"$\boxed{\frac12}$").correct
