"""The results folder: its paths, the store of model work, and what each file was made from."""
