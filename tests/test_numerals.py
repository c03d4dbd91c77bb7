import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.numerals import unsupported_numbers


@pytest.mark.parametrize(
    ("summary", "document"),
    [
        ("1,200", "1200"),
        ("1200", "1\u202f200"),
        ("20,000", "about 20, 000 people"),
        ("20, 000", "20,000"),
        ("1.2 million and 500", "1, 200, 000 of sizes 20, 500"),
        ("3.50", "3.5"),
        ("3.5", "3,5"),
        ("1200.5", "1.200,50"),
        ("100000", "1,00,000"),
        ("0.5", "up .5 points"),
        ("3", "Three cats"),
        ("Q3", "the third quarter"),
        ("45", "forty-five"),
        ("245", "two hundred and forty-five"),
        ("2,500", "two thousand five hundred"),
        ("$2M", "two million dollars"),
        ("1.2 million", "1,200,000"),
        ("1,200 million", "$1.2bn"),
        ("1.2 billion", "from 1.2 to 1.5 billion"),
        ("3:00 pm", "3 pm"),
        ("5 March 2024", "05.03.2024"),
        ("2023-24", "2023 to 2024"),
        ("100 tests in 3 days", "on day 3 100 tests"),
        ("12", "١٢"),
    ],
)
def test_a_number_in_another_form_is_supported(summary, document):
    assert unsupported_numbers(summary, document) == []


@pytest.mark.parametrize(
    ("number", "document"),
    [
        ("12", "120 and 312"),
        ("5", "3.5 or 5.2 or .5"),
        ("200", "1,200"),
        ("2,000", "20, 000"),
        ("1.2 million", "1.2 billion"),
        ("23", "two three"),
        ("24", "in 2024"),
        ("1.2.3", "1.2.4"),
    ],
)
def test_a_different_number_is_unsupported(number, document):
    assert unsupported_numbers(f"It was {number}, yes {number}.", document) == [number]


@pytest.mark.parametrize("unit", ["1", "1,", "111 ", "000, ", "."])
def test_long_runs_of_one_sign(unit):
    text = unit * 20_000
    assert unsupported_numbers(f"7 and {text}", text) == ["7"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text("0123456789.,: -$%mkKſ'١\u00a0\u202fé"))
def test_a_text_supports_its_own_numbers(text):
    assert unsupported_numbers(text, text) == []
