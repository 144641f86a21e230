"""From raw text to its events, their order and their duration."""
