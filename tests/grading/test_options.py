import pytest

from blink.grading.grade import extract

COUNTS = "one two three four five six seven eight nine ten"
TEN = [f"thing {count}" for count in COUNTS.split()]


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("故选C。", "C"),
        ("所以答案是 **C**。", "C"),
        ("因此，正确答案为选项B", "B"),
        ("### Final Answer\n**C**", "C"),
        ("**Final Answer:**\n\n$$\n\\boxed{\\text{J}}\n$$", "J"),
        ("Thus, option (C) is correct.", "C"),
        ("x = 3, which corresponds to option **E**.", "E"),
        ("The line rises.\n\nI", "I"),
        ("I think it is B.", "B"),
        ("Answer: I think it's B", "B"),
        ("The answer is not B but C.", "C"),
        ("The answer is B. Wait, no, it's C.", "C"),
        ("The answer is B.\n\nActually, it should be C.", "C"),
        ("answer: b", "B"),
        ("b", "B"),
        ("(b)", "B"),
        (" B.", "B"),
        ("B)", "B"),
        ("Option B", "B"),
        ('{"answer": "B"}', "B"),
        ("<answer>B</answer>", "B"),
        (
            "<answer>The figure shows A and C, so it is <|begin_of_box|>B<|end_of_box|></answer>",
            "B",
        ),
        ("Answer: B\n\nExplanation: Option A is wrong. If x were 2, the answer would be C.", "B"),
        ("Answer: B\n\nThe answer is based on the chart.", "B"),
        ("The options are:\nA. thing one\nB. thing two\nC. thing three\n\nC. thing three", "C"),
        ("- **A**: wrong.\n- **B**: This is correct.\n- **C**: incorrect.", "B"),
        ("The correct option is **D**.", "D"),
        ("✅ **Correct Answer: (H) thing eight**", "H"),
        ("Option A is incorrect. Option B is correct. Option C is incorrect.", "B"),
        ("Therefore, the best description is **F. thing six**.", "F"),
        ("Therefore, it is best described as F. thing six.", "F"),
        ("The answer is option b.", "B"),
        ("Answer - C", "C"),
        ("Answer C", "C"),
        ("So the correct letter is C.", "C"),
        ("Answer: **B** and here is why.", "B"),
        ("B is correct because A is too small.", "B"),
        ("It is A.", "A"),
        ("I choose C.", "C"),
        ("Answer: B, I think", "B"),
        ("The answer is B, C is wrong.", "B"),
        ("My final answer: C", "C"),
        ("ANSWER: $C$", "C"),
        (
            "The correct answer is:\n\n**C) thing three**\n\nWhy the others "
            "are wrong:\n- Option A is too small.\n- Option B is too large",
            "C",
        ),
        ("**C**\n\nOption A is a trap: it matches B's value.", "C"),
        ("Answer: C\n\nA common wrong answer is B.", "C"),
        ("Ans: C", "C"),
        ("The answer is: C", "C"),
        ("Answer: [C]", "C"),
        ("Answer: （C）", "C"),
        ("C选项正确", "C"),
        ("(A) is too small, and (B) is too large. That leaves (C).", "C"),
        ("A. thing one: no.\nB. thing two: no.\n\nSo the best fit is **E**.", "E"),
    ],
)
def test_a_letter_is_read_wherever_it_is_given(response, letter):
    assert extract(response, TEN) == letter


@pytest.mark.parametrize(
    "response",
    [
        "Answer: I cannot tell",
        "Answer: A triangle",
        "A triangle is shown.",
        "Answer: A or B",
        "The answer is not B.",
        "<think>Answer: A",
        "A. thing one\nB. thing two\nC. thing three",
        "Answer: K",
        "Answer: B. Hmm, in fact the answer is none of the above.",
        "Option A is not correct.",
        "Option (A) is wrong.",
        "Point A is left of C.",
        "Vitamin C is shown.",
        "Answer: either A or B",
        "Answer: (A) or (B)",
        "Answer: A. Wait. Answer: B or C",
        "Answer: A, E",
        r"\boxed{B} and \boxed{C}",
    ],
)
def test_no_option_is_guessed(response):
    assert extract(response, TEN) is None


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        (r"\boxed{145^\circ}", "C"),
        ("So ∠PQR = 145 degrees.", "C"),
        ("<|begin_of_box|>(C) 145°<|end_of_box|>", "C"),
        ("145", "C"),
        ("The answer is 146°.", None),
        ("Answer: 145° (C)", "C"),
        ("∠P = 35°, so ∠PQR = 180° - 35° = 145°.", "C"),
        (r"\boxed{\textbf{(C)}\ 145^{\circ}}", "C"),
        ("Answer: A = 145°", "C"),
        ("The answer is (B).\nSo x = \\boxed{12}", "B"),
        ("The answer is (B).\nSo x = \\boxed{145}", "C"),
    ],
)
def test_numeric_options(response, letter):
    assert extract(response, ["135°", "140°", "145°", "150°"]) == letter


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("Yes, there is no gap", "A"),
        (" Yes.", "A"),
        ("no", "B"),
        ("No, it is not. Yes would need a gap.", "B"),
        ("There is no gap.", None),
        ("No gap is visible.", None),
        ("The circles look different, but they are equal.\n\n**Yes**", "A"),
        ("Yes. Wait, the answer is no.", "B"),
        ("The two lines differ in length, so no.", "B"),
        ("Yes or No", None),
        ("Answer: No the lines differ", "B"),
        ("<|begin_of_box|>No<|end_of_box|>", "B"),
        (r"\boxed{\text{Yes}}", "A"),
        ("They are equal. Yes.", "A"),
        ("**No**, the left one is larger.\n\nSo they differ.", "B"),
        ("The answer is yes.", "A"),
        ("是的，它们一样大。", "A"),
        ("B", "B"),
        ("Yes, at first sight. On measuring, they differ.\n\nNo", "B"),
        ("The statement is false.", "B"),
        ("Answer: no answer can be given", None),
        ("Is it larger? Yes, it is.", "A"),
        ("No, I cannot tell from the image.", None),
        ('The lines are equal, so the answer to the question "Is A longer?" is **No**.', "B"),
        ("True lengths are hidden by the arrows.", None),
        ("A gap is visible: yes", "A"),
        ("Yes\nYes\nYes", "A"),
        ("No.\nThe answer is determined by the chart.", "B"),
        ("Yes they are", "A"),
        ("No they are not", "B"),
    ],
)
def test_yes_or_no(response, letter):
    assert extract(response, ["Yes", "No"]) == letter


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("The car is dark red.", "B"),
        ("It is red.", "A"),
        ("It is not red, it is green.", "C"),
        ("red or green", None),
        ("Green.", "C"),
        ("The answer is green because the red one is smaller.", "C"),
        ("The green bar is taller than the blue bar.", "C"),
    ],
)
def test_options_named_by_their_text(response, letter):
    assert extract(response, ["red", "dark red", "green", "blue"]) == letter


@pytest.mark.parametrize(
    ("choices", "response", "letter"),
    [
        (["B", "A", "C"], "A", "A"),
        (["B", "A", "C"], "(B) A", "B"),
        (["I", "II", "I and II"], "Answer: I and II", "C"),
        (["I", "II", "I and II"], "II", "B"),
        (["I", "II", "I and II"], "Answer: I", "A"),
        (["\\frac{1}{2}", "2\\sqrt{3}", "\\frac { 5 } { 3 } \\pi"], "0.5", "A"),
        (["\\frac{1}{2}", "2\\sqrt{3}", "\\frac { 5 } { 3 } \\pi"], r"\boxed{\sqrt{12}}", "B"),
        (
            ["\\frac{1}{2}", "2\\sqrt{3}", "\\frac { 5 } { 3 } \\pi"],
            r"\boxed{\dfrac{5\pi}{3}}",
            "C",
        ),
        (["2.15米", "5.60米"], "The ladder is 5.60 meters.", "B"),
        (["9:30", "4:30", "5:30"], "The clock shows 5:30.", "C"),
        (["Biotic", "Abiotic"], "A. Biotic", "A"),
        (["point B", "point A"], "The lowest is A.", None),
        (["A", "B", "C"], "The next shape is C.", "C"),
        (["AB", "AC"], "Answer: AC", "B"),
    ],
)
def test_awkward_options(choices, response, letter):
    assert extract(response, choices) == letter
