from jointie.extraction.text import MAX_SEGMENT, Range, between_spaces, tokenise, touched

__all__ = ["MAX_SEGMENT", "Range", "between_spaces", "tokenise", "touched"]
