"""What the tasks with spans share: the document, its tokens and sentences, and the scorers."""
