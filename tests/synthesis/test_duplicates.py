from summexp.synthesis.duplicates import DuplicateIndex
from tests.corpus.helpers import prose


def test_exact_and_near_duplicates_are_found_and_others_are_not():
    index = DuplicateIndex()
    assert [index.add(f"k{n}", prose(n)) for n in range(200)] == [None] * 200
    for n in range(200):
        words = prose(n).split()
        assert index.add("retyped", "\n".join(words).upper()) == f"k{n}"
        assert index.add("edited", " ".join([*words[:90], "changed", *words[91:], "more"])) == f"k{n}"
        assert index.add("half", " ".join(words[:100]) + " " + prose(n + 1000, 100)) is None


def test_short_texts_and_scripts_without_spaces():
    index = DuplicateIndex()
    chinese = "".join(chr(0x4E00 + n * 7) for n in range(300))
    texts = ["", "yes", "no", "Yes", chinese, chinese[::-1], chinese + "。"]
    assert [index.add(str(n), text) for n, text in enumerate(texts)] == [None, None, None, "1", None, None, "4"]
