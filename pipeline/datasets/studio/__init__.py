"""The studio: a data set of drawn people before virtual cameras, with exact joints."""
