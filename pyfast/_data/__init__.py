"""A user's table, down to ranked columns; and which rows may judge which."""
