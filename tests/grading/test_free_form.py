import pytest

from blink import grade

RIGHT, WRONG, UNPARSED = "right", "wrong", "unparsed"


def outcome(response, answer, precision=None, answer_type=None):
    found = grade(response, answer, precision=precision, answer_type=answer_type)
    return RIGHT if found.correct else UNPARSED if found.extracted is None else WRONG


@pytest.mark.parametrize(
    ("response", "answer", "expected"),
    [
        ("2*9=18. Final: `**41**`", "41", RIGHT),
        ("2*9=18. Final: **41**", "41", RIGHT),
        ("The total is 1,250.", "1250", RIGHT),
        ("−4", "4", WRONG),
        ("-4", "-4", RIGHT),
        (r"\boxed{\frac{1}{2}}", "0.5", RIGHT),
        ("[3, 8]", "[3,8]", RIGHT),
        ("[8, 3]", "[3,8]", WRONG),
        ("<|begin_of_box|>7<|end_of_box|>", "7", RIGHT),
        (" 42.", "42", RIGHT),
        ("1.24", "1.2", WRONG),
        ("3.2", "3", WRONG),
        ("50%", "0.5", RIGHT),
        ("0.5", "50%", RIGHT),
        ("50", "50%", RIGHT),
        ("0.5%", "50%", WRONG),
        ("5 cm", "5 m", WRONG),
        ("5 meters", "5 m", RIGHT),
        ("5", "5 cm", RIGHT),
        ("The total is RM 47.30.", "47.30", RIGHT),
        ("$47.3", "RM47.30", RIGHT),
        ("RM47.30", "47.30", RIGHT),
        ("47.34", "47.30", WRONG),
        ("Total: 47.30", "47.30", RIGHT),
        ("1.2 million", "1200000", RIGHT),
        ("1.2 million", "1.2", RIGHT),
        ("1/3", "0.33", RIGHT),
        ("1/3", "0.3", WRONG),
        (r"2\frac{1}{2}", "2.5", RIGHT),
        ("2½", "2.5", RIGHT),
        (r"1.5 \times 10^{3}", "1500", RIGHT),
        ("1.5e3", "1500", RIGHT),
        ("1.5×10⁻³", "0.0015", RIGHT),
        ("twenty-one", "21", RIGHT),
        ("one hundred", "100", RIGHT),
        ("one hundred twenty", "100", WRONG),
        ("two hundred and five", "205", RIGHT),
        ("3 or 4", "3", UNPARSED),
        ("3 or 4", "4", UNPARSED),
        ("The answer is 3-4", "3", UNPARSED),
        ("between 3 and 4", "4", UNPARSED),
        ("I cannot tell from the 2 pictures.", "2", UNPARSED),
        ("The answer is not 5.", "5", UNPARSED),
        ("The answer is 5. No wait, it's 6.", "6", RIGHT),
        ("The answer is 5 because 2 + 3 = 5 and 7 is left.", "5", RIGHT),
        ("Answer: 2 + 3 = 5", "5", RIGHT),
        (r"x = -\frac{3}{4}", "-0.75", RIGHT),
        (r"\boxed{12 \text{ cm}^2}", "12", RIGHT),
        (r"\boxed{12\,\mathrm{cm^{2}}}", "12 cm²", RIGHT),
        (r"\boxed{\$1{,}250}", "1250", RIGHT),
        (r"\boxed{x=5}", "5", RIGHT),
        (r"\boxed{45^\circ}", "45", RIGHT),
        ("答案是12。", "12", RIGHT),
        ("一共有3个", "3", RIGHT),
        ("There are no red cubes left.", "0", RIGHT),
        ("None.", "0", RIGHT),
        ("**Step 1**: 3 cubes.\n**Step 2**: 4 balls.\n\nThe total is 7.", "7", RIGHT),
        ("There are 3 cubes.\nThere are 4 balls.\nThat makes 7 objects.", "7", RIGHT),
        ("The highest value was recorded in 2006.", "2006", RIGHT),
        ("The answer is 12 (rounded to 2 decimal places).", "12", RIGHT),
        ("The area is 3.14 to 2 decimal places.", "3.14", RIGHT),
        ("The ratio is 3:1.", "1", UNPARSED),
        ("3:1", "3:1", RIGHT),
        ("It is 4:30.", "4:30", RIGHT),
        ("1 250", "1250", RIGHT),
        ("1 250", "1", WRONG),
        ("1,5", "1", WRONG),
        ("1,5", "5", WRONG),
        ("Answer:\n- 5", "5", RIGHT),
        ("The answer is - 5", "-5", RIGHT),
        (r"\boxed{- 5}", "-5", RIGHT),
        (r"\boxed{-2^2}", "-4", RIGHT),
        ("-3+5", "2", RIGHT),
        (r"\boxed{2x}", "2", UNPARSED),
        (r"\boxed{x+2}", "2", UNPARSED),
        (r"\boxed{3, 4}", "3", UNPARSED),
        ("less than 5", "5", UNPARSED),
        ("The limit as x approaches -1 is infinity.", "-1", UNPARSED),
        ("As x tends to 2, the function approaches 3.", "3", RIGHT),
        ("Answer: >5", "5", UNPARSED),
        ("Answer: 5\n\nThe answer is shown in 2 places.", "5", RIGHT),
        ("Final answer:\n\n$$\nx = 5\n$$", "5", RIGHT),
        ("9^9^9^9^9", "1", UNPARSED),
        ("1/0", "1", UNPARSED),
        ("1e999999999", "1", UNPARSED),
        ("__import__('os').system('x')", "1", UNPARSED),
        ("The answer is 2019-2020", "2019-2020", RIGHT),
        ("007", "007", RIGHT),
        ("7", "007", WRONG),
        ("1. Count the cubes.\n2. Subtract the balls.", "2", UNPARSED),
        ("The maximum is 5, not 6.", "5", RIGHT),
        ("It is -$5.", "-5", RIGHT),
        ("It is about 5k", "5000", RIGHT),
        ("So, 4 of the 9 bars are taller.", "4", RIGHT),
        ("The answer is 5 ± 0.2", "5", RIGHT),
        ("So it is 2 * (6 ft + 3 ft) = 2 * 9 ft = 18 ft.", "18", RIGHT),
        ("It is 100% - 20% = 80% better.", "80", RIGHT),
        ("I see **5** cubes. Therefore, 3 are left.", "3", RIGHT),
        ("0.5 or 50%", "0.5", RIGHT),
        ("It is 9. So the gap is 7.\n\nBar | Size\nred | 9\nblue | 2", "7", RIGHT),
        ("Rm8.20", "8.2", RIGHT),
        (" 42.\nThe total of the rest is 7.", "42", RIGHT),
        (r"There are 3 cubes. \boxed{2x}", "3", UNPARSED),
    ],
)
def test_numbers(response, answer, expected):
    """Only a question that asks for a number leaves a response without one unparsed."""
    assert grade(response, answer).correct == (expected == RIGHT)
    assert outcome(response, answer, answer_type="integer") == expected


@pytest.mark.parametrize(
    ("response", "answer", "expected"),
    [
        ("The date is 18/01/2021.", "18/01/2021", RIGHT),
        ("January 18, 2021", "18/01/2021", RIGHT),
        ("2021-01-18", "18/01/2021", RIGHT),
        ("18 Jan 21", "18-01-2021", RIGHT),
        ("19/01/2021", "18/01/2021", WRONG),
        ("04/03/2021", "03/04/2021", WRONG),
        ("3 April 2021", "03/04/2021", RIGHT),
        ("24/06/2021", "24062021", RIGHT),
        ("24062021", "24062021", RIGHT),
        ("The date is **29 DEC 19** (December 29, 2019) at 10:22.", "29 DEC 19", RIGHT),
        ("2021年1月18日", "18/01/2021", RIGHT),
        ("No date is shown.", "18/01/2021", WRONG),
        ("18/01/2021 or 19/01/2021", "18/01/2021", WRONG),
        ("18/01/2021", "18", WRONG),
        ("31/31/2021", "18/01/2021", WRONG),
    ],
)
def test_dates(response, answer, expected):
    assert outcome(response, answer) == expected


@pytest.mark.parametrize(
    ("response", "answer", "expected"),
    [
        ("The company in the invoice is Acme Tools Co. Ltd.", "ACME TOOLS CO LTD", RIGHT),
        (
            "The company is **ACME TOOLS CO LTD** (123456-X), as printed on top.",
            "ACME TOOLS CO LTD",
            RIGHT,
        ),
        ("Acme.", "ACME TOOLS CO LTD", WRONG),
        ("24 Hour Mart S/B", "24 HOUR MART S/B", RIGHT),
        ("ABC Travel Ltd", "A.B.C TRAVEL LTD", RIGHT),
        ("Fox and Hound Bookshop", "FOX & HOUND BOOK SHOP", RIGHT),
        ("Mario’s", "MARIO'S", RIGHT),
        (
            "The address is:\n\n**12, Mill Lane 3/2,**\n**East Park,**\n12345 Lee\n\nIt is on top.",
            "12, MILL LANE 3/2,EAST PARK,12345 LEE",
            RIGHT,
        ),
        ("The address is No. 12, St. Anne 12345 KL.", "NO.12, ST ANNE 12345 KL", RIGHT),
        ("Answer: 72-76, Mill Lane\n12345 Lee", "72-76, MILL LANE 12345 LEE", RIGHT),
        (
            "<|begin_of_box|>72-76, St Anne\n12345 KL<|end_of_box|>",
            "72-76, ST ANNE 12345 KL",
            RIGHT,
        ),
        ("72-78, St Anne 12345 KL", "72-76, ST ANNE 12345 KL", WRONG),
        ("New York", "York", WRONG),
        ("Note 10", "Note 10", RIGHT),
        ("Answer: It cannot be determined.", "cannot be determined", RIGHT),
        ("Answer: Paris", "cannot be determined", WRONG),
        ("It is not Paris.", "Paris", WRONG),
        ("Paris or Lyon", "Paris", WRONG),
        ("Paris or Lyon", "Lyon", WRONG),
        ("Paris is the capital.", "paris", RIGHT),
        ("red, green and blue", "red", WRONG),
        ("red, green and blue", "blue", WRONG),
        ("red, green, blue", "blue", WRONG),
        ("The capital of France is Paris.", "France", WRONG),
        ("It is Lyon, south of Paris.", "Paris", WRONG),
        ("a cat", "cat", RIGHT),
        ("Café", "cafe", RIGHT),
        ("C", "C++", WRONG),
        ("A", "A-", WRONG),
        ("答案是北京。", "北京", RIGHT),
        ("I cannot read it.", "Paris", UNPARSED),
        ("", "Paris", UNPARSED),
        ("...", "Paris", UNPARSED),
        ("Yes, there is no gap", "yes", RIGHT),
    ],
)
def test_short_text(response, answer, expected):
    assert outcome(response, answer) == expected


@pytest.mark.parametrize(
    ("response", "answer", "expected"),
    [
        ("2(x+1)", "2x+2", RIGHT),
        (r"\boxed{y = x^2 - 1}", "(x-1)(x+1)", RIGHT),
        ("x-1", "x+1", WRONG),
        ("The receipt has a header.\n\nThe company is **Acme**.", "ACME", RIGHT),
        ("The company is Acme.\n\nIt is printed at the top.", "ACME", RIGHT),
        (
            "Looking at the top of the receipt, there is a name.\nThe company is Acme.",
            "ACME",
            RIGHT,
        ),
        ("between 2004 and 2006", "[2004, 2006]", RIGHT),
        ("(0, 2)", "[0, 2]", RIGHT),
        ("1, 2, 3", "1,2,3", RIGHT),
        ("3 apples", "3 apples", RIGHT),
        ("three", "3 apples", RIGHT),
        ("3 pears", "3 apples", WRONG),
        ("7-Eleven", "7-ELEVEN", RIGHT),
        ("3M", "3M", RIGHT),
        ("ONE PLAZA", "ONE PLAZA", RIGHT),
        ("1 Mall", "ONE PLAZA", WRONG),
        ("The shop is 7 Eleven, at 12 Main St.", "7 ELEVEN", RIGHT),
        ("12345678901234567890123456789012", "12345678901234567890123456789013", WRONG),
        ("a", "A", RIGHT),
        ("The answer is B.", "B", RIGHT),
        ("The answer is a cat.", "A", WRONG),
        ("It has 3 items.\n\nFOX AND HOUND BOOK SHOP LTD", "Fox & Hound Bookshop Ltd", RIGHT),
    ],
)
def test_formulas_lists_and_mixed_answers(response, answer, expected):
    assert outcome(response, answer) == expected


@pytest.mark.parametrize(
    ("response", "answer", "precision", "expected"),
    [
        ("1.24", "1.2", 1, RIGHT),
        ("3.2", "1.2", 1, WRONG),
        ("1.25", "1.3", 1, RIGHT),
        (r"\boxed{2\sqrt{3}}", "3.46", 2, RIGHT),
        (r"\boxed{12.5\%}", "12.5", 1, RIGHT),
        ("[1.24, 2]", "[1.2, 2.0]", 1, RIGHT),
        ("2.5", "3", 0, RIGHT),
        ("3%", "0", 0, WRONG),
        ("-1.25", "-1.3", 1, RIGHT),
        ("2.675", "2.68", 2, RIGHT),
    ],
)
def test_precision(response, answer, precision, expected):
    assert outcome(response, answer, precision) == expected
