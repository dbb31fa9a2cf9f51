"""One reader for each kind of file. Each streams `FileRow`s and knows nothing of items."""
