import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepwell.search.embedder import Embedder
from stepwell.search.index import Index
from stepwell.search.terms import is_vietnamese, terms

TEXTS = st.lists(st.sampled_from(["pay", "invoice", "hire", "plan", "trip", "the"]), max_size=5).map(" ".join)
CHANGES = st.lists(st.tuples(st.integers(0, 30), st.none() | TEXTS, st.sampled_from("ab")), max_size=60)


def index_of(*texts):
    index = Index(Embedder(None))
    for text in texts:
        index.put(text, [text], "all")
    return index


def keys(index, query, limit=5):
    return [hit.key for hit in index.search(query, ["all"], limit).hits]


@given(CHANGES, TEXTS)
def test_scores_are_those_of_a_fresh_index_of_only_what_the_reader_sees(changes, query):
    changed, fresh, standing = Index(Embedder(None)), Index(Embedder(None)), {}
    for key, text, partition in changes:
        if text is None:
            changed.remove(key)
        else:
            changed.put(key, [text], partition)
        changed.search(query, ["a"], 5)
        standing[key] = (text, partition)
    for key, (text, partition) in standing.items():
        if text is not None and partition == "a":
            fresh.put(key, [text], partition)
    got, wanted = (each.search(query, ["a"], 100).hits for each in (changed, fresh))
    assert {hit.key: hit.score for hit in got} == pytest.approx({hit.key: hit.score for hit in wanted})
    assert {hit.key: hit.match for hit in got} == {hit.key: hit.match for hit in wanted}


def test_a_rare_word_outweighs_a_common_one_and_the_limit_keeps_the_best():
    index = index_of(*(f"send report {number}" for number in range(30)), "file taxes", "send taxes")
    assert keys(index, "send taxes", 2) == ["send taxes", "file taxes"]
    assert len(keys(index, "report")) == 5


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Approve invoices", "approving an INVOICE"),
        ("PetrolPrices", "price of petrol"),
        ("petrol_prices", "petrol"),
        ("Résumé screening", "resume"),
        ("Đề xuất mua sắm", "de xuat"),
        ("de xuat mua sam", "ĐỀ XUẤT"),
        ("Đề xuất mua sắm", unicodedata.normalize("NFD", "đề xuất")),
        ("Cấp lại thẻ cho tổ dự án", "the du an"),
        ("Duyệt đồ án tốt nghiệp", "do an"),
        ("Duyệt đồ án tốt nghiệp", "đồ án"),
        ("Thu hồi công nợ", "nợ"),
        ("审批采购申请", "采购"),
    ],
)
def test_spellings_of_a_word_find_it(text, query):
    assert keys(index_of("Plan the week", text), query) == [text]


def test_vietnamese_syllables_count_for_more_side_by_side():
    wanted = "Gửi báo giá cho khách hàng mới"
    assert keys(index_of("Báo cáo đánh giá", wanted), "bao gia")[0] == wanted


@pytest.mark.parametrize(
    "text", ["plan a trip to the sea", "is it on", "what can you do", "chat", "run a test"]
)
def test_english_is_not_taken_for_vietnamese(text):
    assert not is_vietnamese(text)


def test_stop_words_and_punctuation_match_nothing():
    assert terms("What is the plan for?!") == ["plan"]
    assert terms("having a frequency") == ["frequenc"]
    assert keys(index_of("What is the plan for it"), "what is it for?") == []


def test_a_match_is_strong_only_with_most_of_the_query():
    index = index_of("approve a purchase", "plan a trip")
    matches = [
        index.search(query, ["all"], 1).hits[0].match
        for query in ("approve purchases", "approve my cat photo")
    ]
    assert matches == ["strong", "possible"]
