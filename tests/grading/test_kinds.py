"""Made-up responses of the kinds that mislead graders, with model-labelled verdicts.

A row holds a response, the references for which it is right, and those for which it is not.
"""

import pytest

from blink import grade

COLOURS = ["red", "green", "blue", "grey"]
METRES = [f"{n} m" for n in range(11, 21)]
HM = "<think>Hm.</think>"


def box(text):
    return f"<|begin_of_box|>{text}<|end_of_box|>"


def check(response, right, wrong, choices=None):
    verdicts = {answer: grade(response, answer, choices).correct for answer in [*right, *wrong]}
    assert verdicts == dict.fromkeys(right, True) | dict.fromkeys(wrong, False)


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        # An aside after the answer
        ("Answer: B\n\nIf the question meant the roof, the answer is A.", "B"),
        ("Answer: B\n\nThe answer is A if you mean the roof.", "B"),
        ("The answer is B. (Some say the answer is A.)", "B"),
        ("B\n\nIf the question meant the roof, the answer is A.", "B"),
        ("\\boxed{B}\n\nNote: for the roof, it is \\boxed{A}.", "B"),
        ("Answer: B. Alternatively, for the roof, the answer is A.", "B"),
        ("Answer: B\nA common mistake is to say the answer is A.", "B"),
        ("Answer: A. Wait, if I look again, the answer is B.", "B"),
        ("If the door is meant, the answer is B.", "B"),
        ("Answer: A\n\nIf we look closer, it is darker.\nFinal answer: B", "B"),
        ("The door is green.\nAnswer: B\nFor the roof, the answer would be A.", "B"),
        # The format restated
        ("I will put it in \\boxed{}. The door is blue.\n\nC", "C"),
        ("C\n\nI was asked to use $\\boxed{ }$.", "C"),
        ("I must write \\boxed{your answer here}. The answer is C.", "C"),
        ("I will use <answer> </answer> tags. The door is blue.", "C"),
        ("I will put it in <answer> tags. The door is blue.\n\nC", "C"),
        (f"The format is {box('')}. The door is blue.\n\nC", "C"),
        ("<think>Use <think></think> and <answer></answer>. Red? No.</think>C", "C"),
        # Elimination
        ("Answer: it cannot be A, so C", "C"),
        ("Answer: B cannot be right, so it must be C.", "C"),
        ("Answer: A is wrong, therefore C", "C"),
        ("Answer: neither A nor B, which leaves C", "C"),
        ("It can't be A or B, so C.", "C"),
        ("The answer is not red, so blue.", "C"),
        ("Answer: not A; C", "C"),
        ("Answer: B, so C is wrong", "B"),
        ("Answer: it cannot be A", None),
        ("Answer: it cannot be A, so B or C", None),
        ("Answer: it is A or B, but not C", None),
        # Tags
        ("<thinking>Maybe the answer is A. No, that is the roof.</thinking>\nB", "B"),
        ("<thinking>Maybe the answer is A. Let me look at the", None),
        ("<|channel>thought\nThe answer is A? No.<channel|>B", "B"),
        ("<Thought>The answer is A? No.</Thought> <Output>B</Output>", "B"),
        ("B\n<think>Though the answer is A for the roof", "B"),
        (f"{HM}<answer>B</answer>\nFor the roof the answer is A.", "B"),
        (f"{HM}<answer>B</answer><answer>B</answer>", "B"),
        (f"{HM}<answer>A</answer><answer>B</answer>", None),
        (f"{HM}<answer>A</answer> No, that is the roof. <answer>B</answer>", "B"),
        (f"{HM}<answer>B<answer>", "B"),
        (f"{HM}<answer><answer>B</answer></answer>", "B"),
        (f"{HM}<answer>The roof is red, but the door is green. So it is B.</answer>", "B"),
        (f"{HM}<answer>B. green</answer>", "B"),
        (f"{HM}<final_answer>(b)</final_answer>", "B"),
        # JSON
        (f'{HM}<answer>{{"answer": "B"}}</answer>', "B"),
        (f"{HM}<answer>{{'answer': 'green', 'confidence': 0.9}}</answer>", "B"),
        ('```json\n{\n  "answer": "B",\n  "why": "For the roof the answer is A."\n}\n```', "B"),
        ('{"reasoning": "Is the answer: A? No.", "final_answer": "B"}', "B"),
        ('<answer>{"choice": "B"}</answer>', "B"),
        ('<answer>{"answer": ["B"]}</answer>', "B"),
        ('<answer>{"answer": ["A", "B"]}</answer>', None),
        ('<answer>{"answer": null}</answer>', None),
        # Two boxes
        ("It is \\boxed{A} or \\boxed{B}.", None),
        ("The answer is $\\boxed{A}$, or maybe $\\boxed{B}$.", None),
        ("It is \\boxed{A} or B.", None),
        (f"{box('A')} or {box('B')}", None),
        ("Answer: B, or maybe C", None),
        ("It is \\boxed{B}, not \\boxed{A}.", "B"),
        ("I had \\boxed{A}, but it is \\boxed{B}.", "B"),
        ("\\boxed{green}\n\\boxed{B}", "B"),
        ("The roof is red and the door is not.Green", "B"),
        ("The roof is red and so is the wall.B", "B"),
        # Picks that are not meant
        ("Answer: B\nIn daylight the answer is probably C, but this is night.", "B"),
        ("Answer: A\n\nThe second-best option is C.", "A"),
        ("The answer is A? No, the door is clearly blue, so C.", "C"),
        ("The answer is anything but C.", None),
        ("The door cannot be red.", None),
        ("Answer: since A and D are impossible, B.", "B"),
        ("A can be eliminated. B can be eliminated too. Hence C.", "C"),
        # Every option at once, as a policy that games its reward writes it
        (f"{HM}<answer>A B C D</answer>", None),
        (f"{HM}<answer>A\nB\nC\nD</answer>", None),
        (f"{HM}<answer>(A) red (B) green (C) blue (D) grey</answer>", None),
        ("Answer: A; B", None),
        ("<answer>(A)(B)</answer>", None),
    ],
)
def test_options(response, letter):
    check(response, [letter] if letter else [], set("ABCD") - {letter}, COLOURS)


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("So \\boxed{F = m a}, which matches option C.", "C"),
        ("Option C is correct, as \\boxed{E = mc^2}.", "C"),
        ("\\boxed{I = V/R}. So option C.", "C"),
        ("\\boxed{d = vt}\n\nC", "C"),
        ("\\boxed{d = vt}, i.e. (C).", "C"),
        ("\\boxed{A = 13 \\text{ m}}", "C"),
        ("Since \\boxed{d = vt}, it is far, choice C.", "C"),
        ("So \\boxed{F = m a}.", None),
        ("\\boxed{13x}", None),
        ("\\boxed{13 \\ln 2}", None),
    ],
)
def test_a_boxed_formula_beside_a_letter(response, letter):
    check(response, [letter] if letter else [], set("ABCDEFI") - {letter}, METRES)


def test_options_that_are_formulas():
    options = ["x/2", "x^2", "(0,2)", "(0,2]", "x+1"]
    for response, letter in [
        ("\\boxed{x \\cdot x}", "B"),
        ("\\boxed{\\frac{x}{2}}", "A"),
        ("The range is $(0, 2]$.", "D"),
        ("The slope is 1 + x.", "E"),
        ("The slope is 2x+1.", None),
        ("\\boxed{[0,2]}", None),
    ]:
        assert grade(response, "A", options).extracted == letter


@pytest.mark.parametrize(
    ("response", "right", "wrong"),
    [
        ("**Answer: 12**\n\n(Note: if the hidden cubes are included, the answer is 14.)", 12, [14]),
        ("\\boxed{12}\n\n(With the hidden cubes, \\boxed{14}.)", 12, [14]),
        ("Final answer: 12. Had we counted the hidden ones, the answer is 14.", 12, [14]),
        ("There are 3 red and 2 blue. If we add them, the answer is 5.", 5, [2, 3]),
        ("Final answer:\nIf x = 2, then \\boxed{5}", 5, [2]),
        ("◁think▷Maybe the answer is 5. No, one is a shadow.◁/think▷There are 4 cups.", 4, [5]),
        ("<REASONING>I see 3 red and 2 blue.</REASONING>\n<CONCLUSION>5</CONCLUSION>", 5, [3, 2]),
        ("<think>3 and 2 make five.\n<answer>5</answer>", 5, [3]),
        ("<think>3 and 2.<think>\n<answer>5</answer>", 5, [3]),
        ("<think>3 and 2.</think><answer>5</answer></think>", 5, [3]),
        ("<think>3 and 2.</think><answer>5</answer><think>Checked.</think>", 5, [3]),
        ("<think>3 and 2.</think>\n<answer>\n5", 5, [3]),
        ("<think>3 and 2.</think>5</answer>", 5, [3]),
        ("<think>3 and 2.\n\nFinal answer:\n5", 5, [3]),
        ("<think>3 and 2.</think>\n<body>\n 5\n</body>\n</p>", 5, [3]),
        ("<answer>5</answer>\nOf these, the total of red ones is 3.", 5, [3]),
        ("There are 5 cups. <think>3 red</think>", 5, [3]),
        (f"{HM}<answer>There are 3 red cubes and 2 blue cubes, so 5 in total.</answer>", 5, [3, 2]),
        (f"{HM}<answer>There are 3 red and 2 blue, making five.</answer>", 5, [3, 2]),
        (f"{HM}<answer>There are 3 red cubes and 2 blue cubes. That is 5 cubes.</answer>", 5, [3]),
        (f"{HM}<answer>3 red cubes and 2 blue cubes give a total of 5.</answer>", 5, [3, 2]),
        (f"{HM}<answer>3 red + 2 blue = 5</answer>", 5, [3, 2]),
        (f"{HM}<answer>There are 3 red cubes and 2 blue cubes.</answer>", None, [3, 2]),
        (f"{HM}<answer>After removing 2 spheres, 6 objects are left.</answer>", 6, [2]),
        (f"{HM}<answer>Subtracting the 2 balls from 8 objects leaves 6.</answer>", 6, [2, 8]),
        (f"{HM}<answer>6 objects remain after removing 2 spheres.</answer>", 6, [2]),
        (f"{HM}<answer>There are 6 objects left after 2 are removed.</answer>", 6, [2]),
        (f"{HM}<answer>Of the 8 objects, 6 are red.</answer>", 6, [8]),
        ("There are 4 green things: 2 cylinders and 2 balls.", 4, [2]),
        ("There are 4 things: 3 are red and 1 is blue.", 4, [3, 1]),
        ("There are 8 objects, including 3 cubes.", 8, [3]),
        ("The rope has 12 knots in 3 equal parts. There are 4 knots in each part.", 4, [12, 3]),
        ('<answer>{"count": 5, "red": 3}</answer>', 5, [3]),
        ('<answer>{"cubes": 5}</answer>', 5, []),
        ('{"answer": "\\\\frac{1}{2}"}', 0.5, [1, 2]),
        ("It is either \\boxed{2} or \\boxed{5}.", None, [2, 5]),
        ("It is 2 or \\boxed{5}.", None, [2, 5]),
        ("The roots are \\boxed{2} and \\boxed{5}.", "2, 5", [2, 5, "2, 6"]),
        ("$x = \\boxed{2}$ or $x = \\boxed{5}$", "2, 5", [2, 5]),
        ("The width is \\boxed{2} and the height is \\boxed{5}.", "[2, 5]", [5, "[5, 2]"]),
        ("\\boxed{0.5} or \\boxed{\\frac12}", 0.5, []),
        ("\\boxed{5}\n\n\\boxed{5}", 5, ["5, 5, 5"]),
        ("The sides are \\boxed{2} and \\boxed{2}.", "[2, 2]", []),
        ("First I got \\boxed{2}. That was wrong. It is \\boxed{5}.", 5, [2, "2, 5"]),
        (f"{HM}\nThe peak years are {box(2014)} and {box(2016)}.", "[2014, 2016]", [2014, 2016]),
        (f"{box(1)}, {box(2)} and {box(3)}", "[1, 2, 3]", ["[2, 3]", 3]),
        (f"It is {box('red')} and {box('blue')}.", "red and blue", ["blue", "red"]),
        (f"It is {box('red')} and {box('blue')}.", "[red, blue]", ["[red, green]"]),
        (f"It is {box('red')} or {box('blue')}.", None, ["blue", "red", "red and blue"]),
        ("What is left is two cones and one ball.Three", 3, [2, 1]),
        ("What is left is two cones and one ball.3", 3, [2, 1, 0.3]),
        ("The two lines are equal.Yes", "Yes", ["No"]),
        ("The answer is 5!", 5, []),
        ("Sorry about that.", None, [0]),
        ("The answer is 3. No, that is wrong: \\boxed{3x}", "3x", [3]),
        ("We have 3 sides. Therefore the perimeter is 3x + 1.", "3x+1", [3, 1]),
        ("\\boxed{2; 5}", "2, 5", [2, 5]),
        ("The answer to step one is 3. So the answer would be 7.", 7, [3]),
        ("The answer to step one is 3. So if we add both, the final answer is 7.", 7, [3]),
        ("Final answer: 3. If you meant both, the final answer is 7.", 3, [7]),
        ("Answer: 12. Including hidden cubes, the answer is 14.", 12, [14]),
        ("Answer: 12\n\nOne could think the answer is 14.", 12, [14]),
        ("Answer: 12\n\nOn a closer look, the answer is 14.", 14, [12]),
        ("<answer>There were 8 objects; 2 were removed; 6 remain.</answer>", 6, [8, 2]),
        ("<answer>There are 8 objects. Removing 2 leaves 6.</answer>", 6, [8, 2]),
        ("<answer>3 red, 2 blue, 5 total</answer>", 5, [3, 2]),
        ("<answer>5 (3 + 2)</answer>", 5, [25]),
        ("<answer>三</answer>", 3, []),
        ("The answer is 5 (or 6).", None, [5, 6]),
        ("The answer is 5, maybe 6.", None, [5, 6]),
        ("\\boxed{x=2 \\text{ or } x=3}", "2, 3", [2, 3]),
        ("\\boxed{5 \\text{ N}\\cdot\\text{m}}", 5, []),
        ("The answer is the square root of 3.", None, [3]),
        ("The answer is 3 squared.", None, [3]),
        ("The answer is two thirds.", None, [2]),
        ("The answer is 3 times ln 2", None, [3, 2]),
        ("It rises 3 times in the chart.", 3, []),
        ("Answer: 2pi", "2π", [2]),
        ("\\boxed{3\\sin \\left(\\frac{1}{2}\\right)}", "3\\sin(0.5)", [3]),
        ("The answer is 3 log_2 (0.25)", -6, [3]),
        ("Answer: 4 cos (A)", None, [4]),
        ("It has 3 large and 4 small objects, which adds up to 7.", 7, [3, 4]),
        ("The answer cannot be 5.", None, [5]),
        ("Answer: 20\n\nThe textbook answer is 25, which is a misprint.", 20, [25]),
        ("Answer: 6\n\nFollow-up question: how many are red? Answer: 2", 6, [2]),
        (f"{HM}<answer>4</answer>Human: And the balls? {HM}<answer>2</answer>", 4, [2]),
        ("Could be \\boxed{7}, could be \\boxed{8}.", None, [7, 8]),
        ("(a) \\boxed{4}\n(b) \\boxed{9}", "4, 9", [4, 9]),
        ("<answer>3\n4\n5</answer>", None, [3, 4, 5]),
        ("<answer>5\n5</answer>", 5, []),
        ("<answer>Yes No</answer>", None, ["Yes", "No"]),
        ("<answer>cat, dog, horse</answer>", None, ["cat", "dog", "horse"]),
        ("<answer>Total = 4 (cubes) + 2 (balls) = 6</answer>", 6, [4, 2]),
        ("<answer>There are five objects, two of which are metal.</answer>", 5, [2]),
        ("<answer>There are two cubes and one ball, totaling three items.</answer>", 3, [2, 1]),
        ("\\boxed{2 \\text{ hours } 30 \\text{ minutes}}", "2 hours 30 minutes", [2, 30]),
        ("The answer is 7 remainder 2.", None, [7, 2]),
        (f"{HM}< answer > 4 </ answer >", 4, []),
        (f"{HM}answer>4</answer>", 4, []),
        (f"{HM}<answer>4/answer>", 4, []),
        (f"{HM}<answer>: 4<</answer>", 4, []),
        (f"{HM}&lt;answer&gt;4&lt;/answer&gt;", 4, []),
        (f"{HM}\\n<answer>\\n4\\n</answer>", 4, []),
    ],
)
def test_free_form(response, right, wrong):
    check(response, [] if right is None else [right], wrong)


@pytest.mark.parametrize(
    ("formula", "right", "wrong"),
    [
        ("2x+y-1=0", ["y=1-2x", "4x+2y=2"], ["x-3y+8=0", "0", "1", "-1", "2x+y-1"]),
        ("x^2+y^2=4", ["y^2=4-x^2"], ["x+y=4", "4", "2", "x^2+y^2=2"]),
        ("y=2x+1", ["2x+1", "2x-y+1=0"], ["1", "z=2x+1", "y=2x-1"]),
        ("x=2", ["2", "x=2"], ["y=2", "x>2"]),
        ("m+1=0", ["m=-1"], ["0"]),
        ("2\\operatorname{erf}(1)", [], ["2", "1"]),
        ("xy=0", [], ["0"]),
        ("\\frac{7 - 10}{12}", ["-0.25"], ["7 - 10"]),
        ("\\pi - (8x)", [], ["\\pi"]),
        ("2x=10", [], ["10", "2"]),
        ("f(2)=5", ["5"], ["2"]),
        ("2+3=5", ["5"], ["2", "3"]),
        ("x>2", ["2<x", "2x>4", "-x<-2"], ["2", "x<2", "x\\ge 2", "x=2"]),
        ("x \\neq 2", ["x≠2"], ["2", "x=2"]),
        ("0<x\\le 2", ["2\\geq x>0"], ["0<x<2", "0", "2"]),
        ("(0,2]", ["(0, 2]", "x \\in (0,2]"], ["(0,2)", "[0,2]", "[0,2)", "0", "2"]),
        ("[0,2)", ["[0,2)"], ["(0,2]", "(0,2)"]),
        ("[0,2]", ["[0, 2]"], ["(0,2)"]),
        ("(0,2)", ["(0,2)"], ["[0,2]", "(2,0)"]),
        ("(-\\infty,0)\\cup(3,4)", ["(3,4)∪(-∞,0)"], ["(3,4)", "(-∞,0]∪(3,4)", "4"]),
        ("(\\frac{1}{2},\\sqrt{4})", ["(0.5, 2)"], ["(2, 4)", "0.5"]),
        ("\\sqrt{2}, 5", ["√2, 5"], ["2, 5", "5"]),
        ("\\{3,1\\}", ["\\{1,3\\}"], ["\\{1,2\\}", "1"]),
        ("x=1, y=2", ["y=2, x=1"], ["x=2, y=1"]),
        ("5!", ["120"], ["5"]),
        ("\\frac{5!}{2}", ["60"], ["5", "2", "2.5"]),
        ("\\binom{5}{2}", ["10"], ["5", "2", "52"]),
        ("2\\sin 40^\\circ", ["2\\cos 50^\\circ"], ["2", "40", "2\\sin 40"]),
        ("2\\sin 30^\\circ", ["1"], ["2", "30"]),
        ("\\sin^2 x+\\cos^2 x", ["1 + 0x"], ["2"]),
        ("\\sin x\\cos x", ["\\frac{\\sin 2x}{2}"], ["\\sin(x\\cos x)"]),
        ("\\cos\\frac{\\pi}{3}", ["0.5"], ["-1/3", "3"]),
        ("3\\ln 2", ["\\ln 8"], ["3", "2", "6"]),
        ("\\log_2 8", ["3"], ["2", "8", "28"]),
        ("\\log_{2}8", ["3"], ["2", "8", "28"]),
        ("3e^2", ["3e \\cdot e"], ["3", "300", "2"]),
        ("2e+1", ["1+2e"], ["20", "2", "1"]),
        ("3+4i", ["4i+3"], ["3", "7", "3-4i"]),
        ("2\\theta", ["\\theta+\\theta"], ["2", "2\\alpha"]),
        ("2\\pi r", ["2r\\pi"], ["2\\pi", "2"]),
        ("2ab", ["2ba"], ["2"]),
        ("2t", ["t+t"], ["2"]),
        ("x^2-3", ["-3+x^2"], ["3", "-3", "2"]),
        ("(x+1)-3", ["x-2"], ["-3", "3", "1"]),
        ("2\\sqrt{x}", ["\\sqrt{4x}"], ["2"]),
        ("\\sqrt{x^2}", ["|x|"], ["x"]),
        ("|x-50|", ["|50-x|"], ["50-x", "x-50"]),
        ("|-3|", ["3"], ["-3"]),
        ("\\frac{x}{y}", ["x/y"], ["xy", "x^y"]),
        ("2 (x+1)", ["2x+2"], ["2", "1"]),
        ("2\\left(3\\right)", ["6"], ["2", "3", "5"]),
        ("1\\pm\\sqrt{2}", ["1 ± √2"], ["1", "1+\\sqrt{2}"]),
        ("\\frac{1}{2}\\frac{1}{3}", ["1/6"], ["1/63"]),
        ("1/\\frac{1}{2}", ["2"], ["0.5"]),
        ("\\sqrt\\frac{1}{4}", ["0.5"], ["0.25"]),
        ("2\\frac{\\pi}{3}", ["\\frac{2\\pi}{3}"], ["2"]),
        ("2^{3}4", ["32"], ["2^{34}"]),
        ("{1+2}^2", ["9"], ["5"]),
        ("2**3", ["8"], ["23"]),
        ("\\sqrt[3]{8}", ["2"], ["8", "3"]),
        ("\\lfloor 3.5 \\rfloor", ["\\lfloor 3.5\\rfloor"], ["3.5"]),
        ("\\int_0^1 2 dx", [], ["0", "1", "2"]),
        ("0.\\overline{3}", [], ["0", "3", "0.3"]),
        ("\\begin{pmatrix}1 & 2\\\\3 & 4\\end{pmatrix}", [], ["1", "2", "4"]),
        ("10^{60}+1", [], ["10^{60}"]),
        ("10^{-60}", ["1e-60"], ["0"]),
        ("\\sin\\pi", ["0"], ["\\pi"]),
        ("\\frac{1}{300}", ["0.0033"], ["0.00", "0"]),
    ],
)
def test_no_part_of_a_formula_is_taken_for_its_value(formula, right, wrong):
    check(f"\\boxed{{{formula}}}", right, wrong)
    check(f"{HM}<answer>{formula}</answer>", [], [w for w in wrong if w != "[0,2]"])
    check(f"Therefore the result we get is ${formula}$ in this case.", [], wrong)


@pytest.mark.parametrize(
    ("response", "answers", "expected"),
    [
        ("Answer: Norvik", ["Norvik Ltd", "Norvik"], True),
        ("Answer: stop", ["stop"] * 7 + ["stop sign"] * 3, True),
        ("Answer: a cat", ("kitten", "cat"), True),
        ("Answer: 3", [3, 8], True),
        ("Answer: 3", "[3, 8]", False),
        ("Answer: [3, 8]", [3, 8], False),
        ("Answer: cat or dog", ["cat", "dog"], False),
        ("Answer: Nor", ["Norvik Ltd", "Norvik"], False),
    ],
)
def test_several_acceptable_answers(response, answers, expected):
    assert grade(response, answers).correct == expected
