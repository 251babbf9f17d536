"""Files in, labelled data out."""
