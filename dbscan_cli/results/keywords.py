"""--aggregate keywords: the words that most set each cluster's texts apart, by a class-based TF-IDF.

A cluster's texts count as one document. A word scores its damped frequency there, times the logarithm of how much
more frequent it is than in all other rows. Words that every cluster uses score nothing, so no language needs a list.
"""

import numpy as np
import pyarrow as pa

from dbscan_cli.engine.arrays import Floats, Ints, Numbers
from dbscan_cli.engine.clustering import Clustering
from dbscan_cli.errors import printable
from dbscan_cli.io import arrow
from dbscan_cli.io.text.text_points import replace_pattern
from dbscan_cli.results.sampling import sample_segments

_KEYWORDS = 5
_DAMPING = 0.7  # the power of the frequency. At 1, words like "my" win by being a little more frequent than usual
_TEXTS_SAMPLED = 150_000  # in all, but each cluster has between these limits:
_FEWEST_TEXTS, _MOST_TEXTS = 25, 5000
_OUTER_PUNCTUATION = r"^[^\pL\pN]+|[^\pL\pM\pN+#]+$"  # C++ and C# keep their ends


def keywords(texts: pa.Array, rows: Ints, clustering: Clustering, weights: Floats | None) -> pa.Array:
    """Returns each cluster's keywords, joined by commas. `rows` are the points' places in `texts`."""
    classes = Clustering(clustering.labels + 1, clustering.count + 1)  # the noise is one more document
    most = (classes.sizes * _TEXTS_SAMPLED // max(len(rows), 1)).clip(_FEWEST_TEXTS, _MOST_TEXTS)
    sample = sample_segments(classes.rows_by_cluster, classes.sizes, most, weights)
    owners, codes, vocabulary = _words(arrow.take(texts, rows[sample.rows]))
    # Each sampled text stands for its part of its class, counted in rows of the mean weight.
    totals = classes.weighed(weights / weights.mean()) if weights is not None and weights.any() else classes.sizes
    amounts = (sample.weights * totals[sample.segments])[owners]
    pairs, places = np.unique(sample.segments[owners] * len(vocabulary) + codes, return_inverse=True)
    documents, codes = np.divmod(pairs, len(vocabulary))
    scores = _scores(documents, codes, np.bincount(places, amounts)).round(12)

    order = np.flatnonzero((scores > 0) & (documents > 0))
    order = order[np.lexsort((-scores[order], documents[order]))]
    clusters = documents[order] - 1
    is_best = np.arange(len(order)) - np.searchsorted(clusters, clusters) < _KEYWORDS
    found: list[list[str]] = [[] for _ in range(clustering.count)]
    best = arrow.take(vocabulary, codes[order[is_best]]).to_pylist()
    for cluster, word in zip(clusters[is_best].tolist(), best, strict=True):
        found[cluster].append(word)
    return arrow.where(np.array(list(map(bool, found)), bool), arrow.from_strings(list(map(", ".join, found))))


def _scores(documents: Ints, codes: Ints, counts: Numbers) -> Floats:
    """Scores each pair of a document and a word, given how often the word occurs in it."""
    lengths, total = np.bincount(documents, counts)[documents], max(counts.sum(), 1)
    elsewhere = (np.bincount(codes, counts)[codes] - counts) / np.maximum(total - lengths, 1)
    with np.errstate(all="ignore"):  # rows of no weight
        frequencies = counts / lengths
        return frequencies**_DAMPING * np.log(frequencies / (elsewhere + 0.5 / total))


def _words(texts: pa.Array) -> tuple[Ints, Ints, pa.Array]:
    """Splits the texts. Returns each word's text and code, and the vocabulary, in lower case and sorted."""
    texts = arrow.decoded(texts)
    if pa.types.is_large_binary(texts.type):  # not UTF-8
        texts = arrow.from_strings([printable(b" ".join((text or b"").split())) for text in texts.to_pylist()])
    split = arrow.call("utf8_split_whitespace", texts)
    tokens = arrow.call("dictionary_encode", split.flatten())
    # There are far fewer distinct tokens than tokens, so these are cleaned.
    cleaned = replace_pattern(arrow.call("utf8_lower", tokens.dictionary), _OUTER_PUNCTUATION, "")
    words = arrow.call("dictionary_encode", arrow.where(arrow.matches(cleaned, r"\pL"), cleaned))
    order = arrow.to_numpy(arrow.call("array_sort_indices", words.dictionary))
    codes = np.append(np.argsort(order), -1)[arrow.to_numpy(words.indices, -1)][arrow.to_numpy(tokens.indices)]
    owners = arrow.to_numpy(arrow.call("list_parent_indices", split))
    return owners[codes >= 0], codes[codes >= 0], arrow.take(words.dictionary, order)
