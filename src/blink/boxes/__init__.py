"""Evidence boxes: their files, contact sheets, and exchange with labelling tools."""
