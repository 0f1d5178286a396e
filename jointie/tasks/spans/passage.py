from jointie.extraction.passage import Entity, Link, Passage, paragraphs

__all__ = ["Entity", "Link", "Passage", "paragraphs"]
