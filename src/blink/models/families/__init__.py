"""Where each visual token lies in its picture, and how to limit their number."""
