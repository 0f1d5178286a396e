"""A trained model as a spaCy component: ``nlp.add_pipe("jointie", config={"model": FOLDER})``.

spaCy imports this module through an entry point whenever it starts, so it loads nothing else early.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans, minibatch

if TYPE_CHECKING:
    from jointie.predictions import Prediction


@Language.factory("jointie", default_config={"ents": True, "marginals": True})
def make(nlp: Language, name: str, model: str, ents: bool, marginals: bool):  # type: ignore[no-untyped-def]
    return Component(name, model, ents, marginals)


class Component:
    """Puts the spans in ``doc.spans[name]``, whose ``attrs`` hold their ``scores`` and ``links``.

    With ``ents``, they also join ``doc.ents``, where they overlap none that is there already.
    """

    def __init__(self, name: str, folder: str, ents: bool, marginals: bool) -> None:
        from jointie.model import Model

        self.name, self.model, self.ents, self.marginals = name, Model.load(folder), ents, marginals

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            by_doc: list[list[Prediction]] = [[] for _ in batch]
            for found in self.model.predict([doc.text for doc in batch], marginals=self.marginals):
                by_doc[found.id].append(found)
            for doc, predictions in zip(batch, by_doc, strict=True):
                self._annotate(doc, predictions)
                yield doc

    def _annotate(self, doc: Doc, predictions: Sequence[Prediction]) -> None:
        """A span that cuts one of spaCy's tokens is widened to hold it."""
        spans: list[Span] = []
        scores, links = [], []
        for record in (prediction.json() for prediction in predictions):
            for link in record["links"]:
                links.append(link | {end: link[end] + len(spans) for end in ("from", "to")})
            for it in record["spans"]:
                spans.append(
                    doc.char_span(it["start"], it["end"], it["label"], alignment_mode="expand")
                )
                scores.append(it["confidence"])
        attrs = {"scores": scores, "links": links}
        doc.spans[self.name] = SpanGroup(doc, name=self.name, attrs=attrs, spans=spans)
        if self.ents:
            free = [span for span in spans if not any(token.ent_type for token in span)]
            doc.ents = [*doc.ents, *filter_spans(free)]
